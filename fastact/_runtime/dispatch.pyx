"""Loads the kernels of an instruction set, checks what they say of themselves, and knows whose are in use."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from fastact._kernels.elementwise.interface cimport BIAS, GRADIENT, MAX_LANES, OPERANDS, RESULT, WHERE
from fastact._kernels.tiles.interface cimport FOLDING_BYTES, STATE_BYTES

import sys
from importlib import import_module
from importlib.util import find_spec


cdef extern from "platform.h":
    const bint CPU_HAS_AVX512, CPU_HAS_AVX2, CPU_HAS_NEON

cdef atomic[int] allowed
# A table is never changed or freed, so a call under way outlives a change of backend.
cdef dict tables = {}
# What each kind of module says of itself, which must be the same in every build of it.
cdef dict descriptions = {}

#: By name: elementwise loops, row kernels, reductions on tiles, and the profiles of radial functions.
KERNELS, ROWS, REDUCTIONS, PROFILES = {}, {}, {}, {}
# In the order of their slots.
cdef list row_operands = ("out values gradient weight bias where temperature visible label gain result sign "
                          "weight_total bias_total").split()
cdef Kernel converter

cdef dict supported = {"avx512": CPU_HAS_AVX512, "avx2": CPU_HAS_AVX2, "neon": CPU_HAS_NEON, "baseline": True}
#: The compiled backends that were built and that this CPU can run, fastest first.
AVAILABLE = tuple([name for name in supported if supported[name] and find_spec(f"fastact._kernels.rbf64_{name}")])


cdef class Kernel:
    """An elementwise loop, with the names of its operands."""

    def __init__(self, int index, str inputs, str results, str parameters):
        self.index = index
        self.inputs, self.results, self.parameters = [
            tuple(map(sys.intern, names.split())) for names in (inputs, results, parameters)]
        require(RESULT + len(self.inputs + self.results + self.parameters) <= OPERANDS, "a loop has too many operands")
        self.slots = {"bias": BIAS, "dy": GRADIENT, "where": WHERE, "out": RESULT}
        for slot in range(1, len(self.results)):
            self.slots[f"out[{slot}]"] = RESULT + slot
        for slot, name in enumerate(self.inputs + self.parameters, RESULT + len(self.results)):
            self.slots[name] = slot


cdef class RowKernel:
    def __init__(self, int index, str operands, str results):
        self.index, self.results = index, tuple([row_operands.index(name) for name in results.split()])
        self.slots = {sys.intern(name): row_operands.index(name) for name in ["out", *operands.split()]}


cdef class TileKernel:
    """A reduction. It gives `planes` values for each line, or with 0 planes a value for each entry."""

    def __init__(self, int module, Reduction reduction, int inputs, int planes, str on_rows=""):
        self.on_rows = ROWS[on_rows] if on_rows else None
        self.module, self.reduction, self.inputs, self.planes = module, reduction, inputs, planes


cdef int require(bint condition, str fault) except -1:
    if not condition:
        raise ImportError(f"fastact's kernels do not fit its runtime, since {fault}; rebuild it")
    return 0


cdef void* load(str kind, int bits, str backend, str description) except NULL:
    module = import_module(f"fastact._kernels.{kind}{bits}_{backend}")
    own = getattr(module, description)
    require(descriptions.setdefault(kind, own) == own, f"{module.__name__} differs from the other builds of {kind}")
    return PyCapsule_GetPointer(module.KERNELS, NULL)


cdef const ReductionKernels* load_tiles(str kind, int bits, str backend) except NULL:
    cdef const ReductionKernels* kernels = <ReductionKernels*>load(kind, bits, backend, "REDUCTIONS")
    require(kernels.state_bytes <= STATE_BYTES and kernels.folding_bytes <= FOLDING_BYTES, f"{kind} needs more room")
    return kernels


cdef class Table:
    cdef Backend backend

    def __init__(self, str name):
        cdef int precision
        for precision, bits in enumerate((32, 64)):
            self.backend.elementwise[precision] = <ElementwiseKernels*>load("elementwise", bits, name, "SIGNATURES")
            require(self.backend.elementwise[precision].lanes <= MAX_LANES, "a vector has too many lanes")
            self.backend.scalars[precision] = <Scalar*>load("scalars", bits, name, "NAMES")
            self.backend.rows[precision] = <RowLoop*>load("rows", bits, name, "ROWS")
            self.backend.tiles[0][precision] = load_tiles("softmax", bits, name)
            self.backend.tiles[1][precision] = load_tiles("moments", 64, name)
        self.backend.rbf = <RbfKernels*>load("rbf", 64, name, "PROFILES")


cdef int publish_descriptions() except -1:
    global converter
    ROWS.update({name: RowKernel(*facts) for name, facts in descriptions["rows"].items()})
    for index, line in enumerate(descriptions["elementwise"].splitlines()):
        name, *operands = line.split(":")
        KERNELS[name] = Kernel(index, *operands)
    require(descriptions["scalars"].split() == list(KERNELS), "the scalars are not those of the loops")
    for module, kind in enumerate(("softmax", "moments")):
        REDUCTIONS.update({name: TileKernel(module, *facts) for name, facts in descriptions[kind].items()})
    PROFILES.update(descriptions["rbf"])
    converter = KERNELS["identity"]
    return 0


def activate(str name) -> None:
    """Use a compiled backend, or with "python" send every call to the Python layer. Not re-entrant."""
    if name != "python" or not tables:  # Calls from compiled code always need kernels.
        compiled = AVAILABLE[0] if name == "python" else name
        if compiled not in tables:
            tables[compiled] = Table(compiled)
        if not KERNELS:
            publish_descriptions()
        active.store(&(<Table>tables[compiled]).backend)
    allowed.store(name != "python")


cdef Kernel identity():
    return converter


cdef bint compiled_calls_allowed() noexcept nogil:
    return allowed.load()
