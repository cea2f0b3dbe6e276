"""Allocates results, reusing the last huge blocks freed: fresh pages cost more than most kernels.

At most two blocks and a sixteenth of the machine's memory are kept, and the system may take their
pages back at any time. The blocks come from NumPy's allocator, and a result owns its data.
"""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_INCREF, PyObject
from libc.string cimport strcpy
from libcpp.atomic cimport atomic

cnp.import_array()


cdef extern from "platform.h" nogil:
    bint lend_to_system(void* block, size_t size)
    size_t physical_memory()

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void* ctx, size_t size) noexcept
        void (*free)(void* ctx, void* block, size_t size) noexcept
    ctypedef struct PyDataMem_Handler:
        char name[127]
        PyDataMemAllocator allocator
    PyObject* PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object handler)
    object PyArray_Empty(int ndim, const cnp.npy_intp* shape, cnp.dtype dtype, int fortran)

cdef enum:
    # The C library recycles smaller blocks itself.
    SMALLEST = 30 << 20

cdef struct Block:
    void* start
    size_t size

cdef size_t budget = physical_memory() // 16
cdef Block newer, older
cdef atomic[int] occupied  # Whoever finds it taken goes without; nobody waits.

cdef PyDataMem_Handler handler = (
    <PyDataMem_Handler*>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
)[0]
cdef PyDataMemAllocator plain = handler.allocator


cdef void release(Block* block) noexcept:
    if block.start != NULL:
        plain.free(plain.ctx, block.start, block.size)
    block[0] = Block(NULL, 0)


cdef void* take(void* context, size_t size) noexcept:
    global newer, older
    cdef void* start = NULL
    if not occupied.exchange(True):
        if older.size == size and newer.size != size:
            newer, older = older, newer
        if newer.size == size:
            start, newer, older = newer.start, older, Block(NULL, 0)
        else:
            start = plain.malloc(context, size)
            if start == NULL:
                release(&newer)
                release(&older)
        occupied.store(False)
    return start if start != NULL else plain.malloc(context, size)


cdef void give_back(void* context, void* start, size_t size) noexcept:
    global newer, older
    if SMALLEST <= size <= budget and lend_to_system(start, size) and not occupied.exchange(True):
        release(&older)
        newer, older = Block(start, size), newer
        if newer.size + older.size > budget:
            release(&older)
        occupied.store(False)
    else:
        plain.free(context, start, size)


strcpy(handler.name, "fastact")
handler.allocator.malloc = take
handler.allocator.free = give_back
cdef object capsule = PyCapsule_New(&handler, "mem_handler", NULL)


cdef object use_spare_blocks(double size):
    """Returns what restore_allocator needs. An allocator that the user installed is left alone."""
    if size < SMALLEST or PyDataMem_GetHandler() is not <object>PyDataMem_DefaultHandler:
        return None
    return PyDataMem_SetHandler(capsule)


cdef int restore_allocator(object previous) except -1:
    if previous is not None:
        PyDataMem_SetHandler(previous)
    return 0


cdef cnp.ndarray new_array(int ndim, const cnp.npy_intp* shape, cnp.dtype dtype, bint fortran):
    cdef double size = dtype.itemsize
    cdef int axis
    for axis in range(ndim):
        size *= shape[axis]
    previous = use_spare_blocks(size)
    try:
        Py_INCREF(dtype)  # PyArray_Empty steals it.
        return PyArray_Empty(ndim, shape, dtype, fortran)
    finally:
        restore_allocator(previous)


def empty(tuple shape, cnp.dtype dtype):
    cdef cnp.npy_intp sizes[cnp.NPY_MAXDIMS]
    for axis, size in enumerate(shape):
        sizes[axis] = size
    return new_array(len(shape), sizes, dtype, False)
