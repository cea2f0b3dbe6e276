"""Which instruction sets this CPU has, and whose kernels are in use."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libcpp.atomic cimport atomic

from importlib import import_module
from importlib.util import find_spec


cdef extern from "platform.h":
    const bint CPU_HAS_AVX512, CPU_HAS_AVX2, CPU_HAS_NEON

ctypedef Backend* BackendPointer

# A table is never changed once filled, so a call under way outlives a change of backend.
cdef Backend tables[3]
cdef atomic[BackendPointer] active
cdef atomic[int] allowed

#: Formula name to its place among the loops, which is the same on every backend.
FORMULAS = {}

cdef dict supported = {"avx512": CPU_HAS_AVX512, "avx2": CPU_HAS_AVX2, "neon": CPU_HAS_NEON, "baseline": True}
#: The compiled backends that were built and that this CPU can run, fastest first.
AVAILABLE = tuple([name for name in supported if supported[name] and find_spec(f"fastact._kernels.radial64_{name}")])


cdef void* kernels_of(str module, str name) except NULL:
    return PyCapsule_GetPointer(import_module(f"fastact._kernels.{module}_{name}").KERNELS, NULL)


def activate(str name) -> None:
    """Use a compiled backend, or with "python" send every call to the Python layer. Not re-entrant."""
    cdef Backend* table
    if name != "python":
        table = &tables[AVAILABLE.index(name)]
        if table.radial == NULL:
            for precision, bits in enumerate((32, 64)):
                table.elementwise[precision] = <ElementwiseKernels*>kernels_of(f"elementwise{bits}", name)
                table.softmax[precision] = <ReductionKernels*>kernels_of(f"softmax{bits}", name)
            table.moments = <ReductionKernels*>kernels_of("moments64", name)
            table.radial = <RadialKernels*>kernels_of("radial64", name)
            names = import_module(f"fastact._kernels.elementwise32_{name}").FORMULAS
            FORMULAS.update(zip(names, range(len(names))))
        active.store(table)
    allowed.store(name != "python")


cdef const Backend* active_backend() noexcept nogil:
    return active.load()


cdef bint compiled_calls_allowed() noexcept nogil:
    return allowed.load()
