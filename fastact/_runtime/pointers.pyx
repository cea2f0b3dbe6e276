"""Calls from compiled code: contiguous floats or doubles, on the caller's thread, and without the GIL."""

from libc.math cimport fabs
from libc.stdint cimport uintptr_t
from libc.string cimport memmove, memset

from fastact._kernels.elementwise.interface cimport RESULT, Operand
from fastact._kernels.interface cimport CONSTANT, FLOAT32, FLOAT64
from fastact._kernels.rows.interface cimport OUT, VALUES, Rows
from fastact._runtime.dispatch cimport Backend, Kernel, RowKernel, active
from fastact._runtime.operands cimport allowed_extent, moderate_extent
from fastact._runtime.walk cimport Walk, add_row, open_row, run_walk_here

from fastact._runtime.dispatch import KERNELS, ROWS

cdef enum:
    MOST_SCALARS = 4  # Up to here, one number at a time is quicker than a padded vector.


cdef int describe(Entry* entry, export) except -1:
    """The caller keeps `export` alive."""
    parameters = export.parameters
    entry.usual, entry.general = [(<Kernel>KERNELS[export.kernel(is_general)]).index for is_general in (False, True)]
    entry.parameters, entry.defaults = len(parameters), [*[one.default for one in parameters], 0, 0][:2]
    entry.is_ordered, entry.export = export.definition.check is not None, <PyObject*>export
    for i, parameter in enumerate(parameters):
        operand = parameter.operand
        entry.allowed[i], entry.moderate[i] = allowed_extent(operand), moderate_extent(operand)
        entry.is_threshold[i] = operand.is_threshold
    return 0


cdef int check_in_python(const Entry* entry, double first, double second) except -1 with gil:
    (<object>entry.export).check(first, second)
    return 0


cdef int refuse_count(const char* name, Py_ssize_t count) except -1 with gil:
    raise ValueError(f"{name.decode()} must not be negative, but is {count}")


cdef inline bint holds(const Extent* extent, double value) noexcept nogil:
    return extent.low <= value <= extent.high and (fabs(value) >= extent.smallest if value else extent.has_zero)


cdef inline const void* clear_of(const void* x, void* out, size_t size) noexcept nogil:
    """Kernels may work in place, but not on an input that is shifted against their output."""
    if x == out or <uintptr_t>x + size <= <uintptr_t>out or <uintptr_t>out + size <= <uintptr_t>x:
        return x
    return memmove(out, x, size)


cdef void run_loop(const Backend* backend, int loop, bint is_double, const void* x, void* out, Py_ssize_t count,
                   int size, const double* numbers) noexcept nogil:
    cdef Walk walk
    cdef int i
    open_row(&walk, backend.elementwise[is_double], loop, is_double, 1, 2, count)
    for i in range(2):
        add_row(&walk, RESULT + i, <char*>(x if i else out), FLOAT64 if size == 8 else FLOAT32, size)
        walk.operands[RESULT + 2 + i] = Operand(NULL, numbers[i], CONSTANT)
    run_walk_here(&walk, count)


cdef int run_entry(const Entry* entry, const void* x, void* out, Py_ssize_t count, int size, double first,
                   double second) except -1 nogil:
    cdef const Backend* backend = active.load()
    cdef bint is_double = size == 8
    cdef int i, loop = entry.usual if first == entry.defaults[0] else entry.general
    cdef double numbers[2]
    numbers[0], numbers[1] = first + 0.0, second + 0.0
    for i in range(entry.parameters):
        if not holds(&entry.allowed[i], numbers[i]) or (entry.is_ordered and first > second):
            check_in_python(entry, first, second)
        if not entry.is_threshold[i]:
            is_double |= not holds(&entry.moderate[i], numbers[i])
        elif size == 4:
            numbers[i] = <float>numbers[i]
    if count < 0:
        return refuse_count("count", count)
    x = clear_of(x, out, count * size)
    if count <= MOST_SCALARS and is_double == (size == 8):
        for i in range(count):
            backend.scalars[is_double][loop](<const char*>x + i * size, <char*>out + i * size, numbers[0], numbers[1])
    elif count > 0:
        run_loop(backend, loop, is_double, x, out, count, size, numbers)
    return 0


cdef int row_entry(str name) except -1:
    return (<RowKernel>ROWS[name]).index


cdef int run_row_entry(int entry, const void* x, void* out, Py_ssize_t rows, Py_ssize_t count,
                       int size) except -1 nogil:
    cdef Rows call
    if rows < 0 or count < 0:
        return refuse_count("rows", rows) if rows < 0 else refuse_count("count", count)
    if rows > 0 and count > 0:
        memset(&call, 0, sizeof(Rows))
        call.data[OUT], call.data[VALUES] = <char*>out, <char*>clear_of(x, out, rows * count * size)
        call.strides[OUT] = call.strides[VALUES] = count * size
        call.count, call.length = rows, count
        active.load().rows[size == 8][entry](&call)
    return 0
