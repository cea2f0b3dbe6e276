"""Allocates results on a cache line, and reuses freed blocks where the C library would return them to the system:
fresh pages cost more than most kernels.

The blocks come from NumPy's allocator, and a result owns its data.
"""

cimport numpy as cnp
from cpython.object cimport PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memmove, memset, strcpy
from libcpp.atomic cimport atomic

from fastact._kernels.interface cimport CACHE_LINE

from fastact._runtime.limits import spare_memory

cnp.import_array()


cdef extern from "platform.h" nogil:
    bint lend_to_system(void* block, size_t size)
    bint addresses_are_limited()
    size_t unlimited_memory()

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
    SMALLEST_ALIGNED = 40 << 10  # Below this, changing the allocator costs more than it saves.
    LARGEST_SMALL = 1 << 20
    PAGE = 4096
    MOST_BLOCKS = 16
    MOST_HELD_FAST = 4  # of the middling ones

cdef struct Block:
    void* start
    size_t size

# Freed blocks of a range of sizes, the newest last.
cdef struct Shelf:
    size_t smallest
    int capacity, count
    Block blocks[MOST_BLOCKS]

cdef size_t budget = min(unlimited_memory(), spare_memory()) // 16
# When a program frees several blocks at once, as each step of a network does, glibc trims its heap.
cdef Shelf small, middling
small.smallest, small.capacity = 64 << 10, MOST_BLOCKS
middling.smallest, middling.capacity = LARGEST_SMALL + 4 * CACHE_LINE, MOST_BLOCKS
# From this size, glibc always maps fresh pages. These are kept only while the system may take their pages back.
cdef Shelf huge
huge.smallest, huge.capacity = 32 << 20, 2
cdef atomic[int] occupied  # Whoever finds it taken goes without; nobody waits.

cdef PyDataMem_Handler handler = (
    <PyDataMem_Handler*>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
)[0]
cdef PyDataMemAllocator plain = handler.allocator


cdef inline Shelf* shelf_for(size_t size) noexcept:
    if size < middling.smallest:
        return &small if size >= small.smallest else NULL
    return &middling if size < huge.smallest else &huge


cdef Block remove(Shelf* shelf, int place) noexcept:
    cdef Block block = shelf.blocks[place]
    shelf.count -= 1
    memmove(&shelf.blocks[place], &shelf.blocks[place + 1], (shelf.count - place) * sizeof(Block))
    return block


cdef size_t held_on(const Shelf* shelf) noexcept:
    cdef size_t size = 0
    cdef int place
    for place in range(shelf.count):
        size += shelf.blocks[place].size
    return size


cdef size_t held() noexcept:
    return held_on(&small) + held_on(&middling) + held_on(&huge)


cdef void release(Block block) noexcept:
    plain.free(plain.ctx, block.start, block.size)


cdef void make_room(Shelf* shelf, size_t size) noexcept:
    """Frees the oldest blocks, until one of this size fits."""
    while shelf.count and (shelf.count == shelf.capacity or held() + size > budget):
        release(remove(shelf, 0))


cdef Block take(size_t size) noexcept:
    """The smallest block that is at most twice as large, and of those the newest, which may be in the cache.

    If there is none, one that is too small is freed, so that growing sizes leave no trail.
    """
    cdef Shelf* shelf = shelf_for(size)
    cdef Block block = Block(NULL, size)
    cdef size_t least = 2 * size
    cdef int place, best = -1
    if shelf != NULL and not occupied.exchange(True):
        for place in range(shelf.count):
            if size <= shelf.blocks[place].size <= least:
                best, least = place, shelf.blocks[place].size
        if best >= 0:
            block = remove(shelf, best)
        for place in range(shelf.count if best < 0 and shelf == &middling else 0):
            if shelf.blocks[place].size < size:
                release(remove(shelf, place))
                break
        occupied.store(False)
    if block.start == NULL:
        block.start = plain.malloc(plain.ctx, size)
    if block.start == NULL and not occupied.exchange(True):
        make_room(&small, budget)
        make_room(&middling, budget)
        make_room(&huge, budget)
        occupied.store(False)
        block.start = plain.malloc(plain.ctx, size)
    return block


cdef void give_back(Block block) noexcept:
    cdef Shelf* shelf = shelf_for(block.size)
    cdef bint is_kept = shelf != NULL and block.size <= budget
    if is_kept and shelf != &small:
        is_kept = not addresses_are_limited()
    if is_kept and not occupied.exchange(True):
        if shelf == &huge or (shelf == &middling and shelf.count >= MOST_HELD_FAST):
            is_kept = lend_to_system(block.start, block.size)
        if is_kept:
            make_room(shelf, block.size)
        if is_kept and held() + block.size <= budget:
            shelf.blocks[shelf.count], shelf.count, block.start = block, shelf.count + 1, NULL
        occupied.store(False)
    if block.start != NULL:
        release(block)


cdef void* aligned_malloc(void* context, size_t size) noexcept:
    """The Block that the data lies in is noted just before it."""
    # A large NumPy array starts just past a page. If a result started a vector further on, the CPU would take each
    # load for one of the last store, since their addresses end alike, and would wait.
    cdef size_t alignment = PAGE if size > LARGEST_SMALL else <size_t>CACHE_LINE
    cdef Block block = take(size + CACHE_LINE + alignment)
    if block.start == NULL:
        return NULL
    cdef Block* data = <Block*>((<uintptr_t>block.start + CACHE_LINE + alignment) & -alignment)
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
    cdef Block block
    if moved != NULL and data != NULL:
        block = (<Block*>data - 1)[0]
        memcpy(moved, data, min(size, block.size - (<uintptr_t>data - <uintptr_t>block.start)))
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


def kept_bytes(size_t size=32 << 20) -> int:
    """For tests: the size of the blocks that wait for reuse, on the shelf for blocks of this size."""
    return held_on(shelf_for(max(size, small.smallest)))


def set_budget(size_t size) -> int:
    """For tests: bounds what is kept from now on, and returns the bound that it replaces."""
    global budget
    budget, size = size, budget
    return size
