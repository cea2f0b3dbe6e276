"""Allocates results on a cache line, and reuses the last huge blocks: fresh pages cost more than most kernels.

Smaller blocks are left to the C library, which reuses them itself. A block is kept only while the system may take
its pages back at any time. The blocks come from NumPy's allocator, and a result owns its data.
"""

cimport numpy as cnp
from cpython.object cimport PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memset, strcpy
from libcpp.atomic cimport atomic

from fastact._runtime.limits import spare_memory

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
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(PyTypeObject* kind, cnp.dtype dtype, int ndim, const cnp.npy_intp* shape,
                                const cnp.npy_intp* strides, void* data, int flags, void* base)

cdef enum:
    CACHE_LINE = 64
    SMALLEST_ALIGNED = 40 << 10  # Below this, changing the allocator costs more than it saves.
    SMALLEST_KEPT = 32 << 20  # From this size, glibc always maps fresh pages.

cdef struct Block:
    void* start
    size_t size

cdef size_t budget = min(physical_memory(), spare_memory()) // 16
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


cdef inline bint suits(Block block, size_t size) noexcept:
    """What a result leaves unwritten is still the system's to take."""
    return size <= block.size <= 2 * size


cdef Block take(size_t size) noexcept:
    global newer, older
    cdef Block block = Block(NULL, size)
    if size >= SMALLEST_KEPT and not occupied.exchange(True):
        if suits(older, size) and not (suits(newer, size) and newer.size <= older.size):
            newer, older = older, newer
        if suits(newer, size):
            block, newer, older = newer, older, Block(NULL, 0)
        occupied.store(False)
    if block.start == NULL:
        block.start = plain.malloc(plain.ctx, size)
    if block.start == NULL and not occupied.exchange(True):
        release(&newer)
        release(&older)
        occupied.store(False)
        block.start = plain.malloc(plain.ctx, size)
    return block


cdef void give_back(Block block) noexcept:
    global newer, older
    cdef bint is_worth_keeping = SMALLEST_KEPT <= block.size <= budget and lend_to_system(block.start, block.size)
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
    cdef Block block = take(size + 2 * CACHE_LINE)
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


cdef cnp.ndarray array_at(
    void* data, int ndim, const cnp.npy_intp* shape, const cnp.npy_intp* strides, cnp.dtype dtype
):
    """A view that does not keep its data alive, or with NULL a new array. NULL strides are those of C order."""
    Py_INCREF(dtype)  # NumPy steals it.
    return PyArray_NewFromDescr(&PyArray_Type, dtype, ndim, shape, strides, data, 0, NULL)


cdef cnp.ndarray new_array(int ndim, const cnp.npy_intp* shape, const cnp.npy_intp* strides, cnp.dtype dtype):
    """The strides may order the axes in any way, but leave no gaps."""
    cdef double size = dtype.itemsize
    cdef int axis
    for axis in range(ndim):
        size *= shape[axis]
    previous = use_own_allocator(size)
    try:
        return array_at(NULL, ndim, shape, strides, dtype)
    finally:
        restore_allocator(previous)


def empty(tuple shape, cnp.dtype dtype):
    cdef cnp.npy_intp sizes[cnp.NPY_MAXDIMS]
    for axis, size in enumerate(shape):
        sizes[axis] = size
    return new_array(len(shape), sizes, <cnp.npy_intp*>NULL, dtype)


def kept_bytes() -> int:
    """For tests: the size of the blocks that wait for reuse."""
    return newer.size + older.size


def set_budget(size_t size) -> int:
    """For tests: bounds what is kept from now on, and returns the bound that it replaces."""
    global budget
    budget, size = size, budget
    return size
