"""Allocates results on a cache line, and reuses the last large blocks: fresh pages cost more than most kernels.

At most two blocks and a sixteenth of the machine's memory are kept, and the system may take a huge
one's pages back at any time. The blocks come from NumPy's allocator, and a result owns its data.
"""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memset, strcpy
from libcpp.atomic cimport atomic

cnp.import_array()


cdef extern from "platform.h" nogil:
    bint lend_to_system(void* block, size_t size)
    size_t physical_memory()

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void* ctx, size_t size) noexcept
        void* (*calloc)(void* ctx, size_t count, size_t size) noexcept
        void* (*realloc)(void* ctx, void* block, size_t size) noexcept
        void (*free)(void* ctx, void* block, size_t size) noexcept
    ctypedef struct PyDataMem_Handler:
        char name[127]
        PyDataMemAllocator allocator
    PyObject* PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object handler)
    object PyArray_Empty(int ndim, const cnp.npy_intp* shape, cnp.dtype dtype, int fortran)

cdef enum:
    CACHE_LINE = 64
    SMALLEST_ALIGNED = 40 << 10  # Below this, changing the allocator costs more than it saves.
    SMALLEST_KEPT = 2 << 20  # The C library tends to unmap blocks from this size when others come and go.
    SMALLEST_LENT = 30 << 20  # Below this, offering the pages to the system costs too much.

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


cdef void* take(size_t size) noexcept:
    global newer, older
    cdef void* start = NULL
    if size >= SMALLEST_KEPT and not occupied.exchange(True):
        if older.size == size and newer.size != size:
            newer, older = older, newer
        if newer.size == size:
            start, newer, older = newer.start, older, Block(NULL, 0)
        else:
            start = plain.malloc(plain.ctx, size)
            if start == NULL:
                release(&newer)
                release(&older)
        occupied.store(False)
    return start if start != NULL else plain.malloc(plain.ctx, size)


cdef void give_back(Block block) noexcept:
    global newer, older
    cdef bint is_worth_keeping = SMALLEST_KEPT <= block.size <= budget
    if is_worth_keeping and block.size >= SMALLEST_LENT:
        is_worth_keeping = lend_to_system(block.start, block.size)
    if is_worth_keeping and not occupied.exchange(True):
        release(&older)
        newer, older = block, newer
        if newer.size + older.size > budget:
            release(&older)
        occupied.store(False)
    else:
        release(&block)


cdef void* aligned_malloc(void* context, size_t size) noexcept:
    """The Block that the data lies in is noted just before it."""
    cdef Block block = Block(take(size + 2 * CACHE_LINE), size + 2 * CACHE_LINE)
    if block.start == NULL:
        return NULL
    cdef Block* data = <Block*>((<uintptr_t>block.start + 2 * CACHE_LINE) & -CACHE_LINE)
    (data - 1)[0] = block
    return data


cdef void aligned_free(void* context, void* data, size_t size) noexcept:
    if data != NULL:
        give_back((<Block*>data - 1)[0])


cdef void* aligned_calloc(void* context, size_t count, size_t size) noexcept:
    cdef void* data = aligned_malloc(context, count * size)
    return data if data == NULL else memset(data, 0, count * size)


cdef void* aligned_realloc(void* context, void* data, size_t size) noexcept:
    cdef void* moved = aligned_malloc(context, size)
    if moved != NULL and data != NULL:
        memcpy(moved, data, min(size, (<Block*>data - 1)[0].size - 2 * CACHE_LINE))
        aligned_free(context, data, 0)
    return moved


strcpy(handler.name, "fastact")
handler.allocator.malloc, handler.allocator.calloc = aligned_malloc, aligned_calloc
handler.allocator.realloc, handler.allocator.free = aligned_realloc, aligned_free
cdef object capsule = PyCapsule_New(&handler, "mem_handler", NULL)


cdef object use_own_allocator(double size):
    """Returns what restore_allocator needs. An allocator that the user installed is left alone."""
    if size < SMALLEST_ALIGNED or PyDataMem_GetHandler() is not <object>PyDataMem_DefaultHandler:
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
    previous = use_own_allocator(size)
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
