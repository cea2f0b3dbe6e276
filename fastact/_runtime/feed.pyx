"""Feeds rows of any stride and type to a kernel that takes only contiguous rows in its own precision."""

from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastact._kernels.elementwise cimport interface as elementwise
from fastact._kernels.interface cimport ABSENT, BOOLEAN, CACHE_LINE, FLOAT64, STREAM_FROM_BYTES, item_size
from fastact._kernels.rows.interface cimport *
from fastact._runtime.copies cimport convert_row, copy_row
from fastact._runtime.threads cimport parallel_for, parallel_parts


cdef extern from "platform.h" nogil:
    void store_fence()

cdef enum:
    GRAIN = 8192
    BUFFER_ELEMENTS = 8192
    LARGE_BYTES = 3 << 20
    # Totals are summed over parts that depend on the shape alone.
    MOST_PARTS = 32
    PART_ROWS = 16
    PART_ELEMENTS = 65536


cdef Py_ssize_t parts_for(Py_ssize_t rows, Py_ssize_t length) noexcept:
    cdef Py_ssize_t parts = min(max(rows // PART_ROWS, min(rows // 4, 2)), rows * length // PART_ELEMENTS)
    return max(1, min(parts, <Py_ssize_t>MOST_PARTS))


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + elementwise.MAX_LANES - 1) & -elementwise.MAX_LANES


cdef void convert(const Feed* feed, char* target, Storage target_storage, char* source, Storage source_storage,
                  Py_ssize_t count) noexcept nogil:
    """Both are buffers, with room for whole vectors."""
    cdef elementwise.Operand operands[elementwise.RESULT + 2]
    cdef int slot, size = item_size(source_storage)
    for slot in range(elementwise.RESULT):
        operands[slot] = elementwise.Operand(NULL, 0, ABSENT)
    operands[elementwise.RESULT] = elementwise.Operand(target, 0, target_storage)
    operands[elementwise.RESULT + 1] = elementwise.Operand(source, 0, source_storage)
    memset(source + count * size, 0, (padded(count) - count) * size)
    feed.elementwise.loops[feed.identity](operands, 0, padded(count), False)


cdef inline bint is_converted(const Feed* feed, const Source* source) noexcept nogil:
    return source.slot != WHERE and source.storage != feed.native


cdef void gather(const Feed* feed, const Source* source, char* buffer, char* spare, const char* data,
                 Py_ssize_t rows) noexcept nogil:
    cdef Py_ssize_t length = feed.model.length, size = source.item_size, native_size = item_size(feed.native), row
    cdef char* copy = spare if is_converted(feed, source) else buffer
    if is_converted(feed, source) and source.storage in (ABSENT, BOOLEAN, FLOAT64):
        for row in range(rows):
            convert_row(source.number_type, size, buffer + row * length * native_size, native_size,
                        data + row * source.strides[0], source.step, length)
        return
    for row in range(rows):
        copy_row(size, copy + row * length * size, size, data + row * source.strides[0], source.step, length)
    if copy == spare:
        convert(feed, buffer, feed.native, spare, source.storage, rows * length)


cdef void scatter(const Feed* feed, const Source* source, char* buffer, char* spare, char* data,
                  Py_ssize_t rows) noexcept nogil:
    cdef Py_ssize_t length = feed.model.length, size = source.item_size, row
    if is_converted(feed, source):
        convert(feed, spare, source.storage, buffer, feed.native, rows * length)
        buffer = spare
    for row in range(rows):
        copy_row(size, data + row * source.strides[0], source.step, buffer + row * length * size, size, length)


cdef void run_span(const Feed* feed, Rows* rows, Py_ssize_t position, Py_ssize_t end) noexcept nogil:
    """Runs as many rows at a time as lie at one stride, and fit the buffers."""
    cdef const Source* source
    cdef char* buffers[ROW_OPERANDS]
    cdef char* data[ROW_OPERANDS]
    cdef const char* held[ROW_OPERANDS]  # A row that all rows share is gathered only once.
    cdef char* memory = NULL
    cdef char* spare = NULL
    cdef Py_ssize_t capacity = end - position, room = 0, rest, index
    cdef int i, axis, buffered = 0
    for i in range(feed.count):
        buffered += feed.sources[i].is_buffered
    if buffered:
        capacity = min(capacity, max(1, BUFFER_ELEMENTS // rows.length))
        room = padded(capacity * rows.length) * item_size(feed.native)
        memory = <char*>malloc((buffered + 1) * room + CACHE_LINE)
        if memory == NULL:
            feed.ran_out_of_memory.store(True)
            return
        spare = <char*>((<uintptr_t>memory + CACHE_LINE - 1) & -CACHE_LINE)
    for i in range(feed.count):
        held[i], buffers[i] = <char*>NULL, spare + buffered * room if feed.sources[i].is_buffered else <char*>NULL
        buffered -= feed.sources[i].is_buffered

    while position < end:
        rows.count, rest = min(capacity, end - position, feed.shape[0] - position % feed.shape[0]), position
        for i in range(feed.count):
            data[i] = feed.model.data[feed.sources[i].slot]
        for axis in range(feed.ndim):
            rest, index = rest // feed.shape[axis], rest % feed.shape[axis]
            for i in range(feed.count):
                data[i] += index * feed.sources[i].strides[axis]
        for i in range(feed.count):
            source = &feed.sources[i]
            rows.data[source.slot], rows.strides[source.slot] = data[i], source.strides[0]
            if source.is_buffered:
                rows.data[source.slot] = buffers[i]
                rows.strides[source.slot] = rows.length * (1 if source.slot == WHERE else item_size(feed.native))
                if source.slot != OUT and source.strides[0] != 0:
                    gather(feed, source, buffers[i], spare, data[i], rows.count)
                elif source.slot != OUT:
                    if held[i] != data[i]:
                        gather(feed, source, buffers[i], spare, data[i], 1)
                    rows.strides[source.slot], held[i] = 0, data[i]
        feed.loop(rows)
        if feed.sources[0].slot == OUT and feed.sources[0].is_buffered:
            scatter(feed, &feed.sources[0], buffers[0], spare, data[0], rows.count)
        rows.summed += rows.count
        position += rows.count
    if rows.streaming:
        store_fence()
    free(memory)


cdef void run_range(const void* shared, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    cdef Rows rows = (<const Feed*>shared).model
    run_span(<const Feed*>shared, &rows, begin, end)


cdef void run_part(
    const void* shared, Py_ssize_t part, Py_ssize_t done, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    cdef const Feed* feed = <const Feed*>shared
    cdef Rows rows = feed.model
    cdef int slot
    for slot in range(WEIGHT_TOTAL, ROW_OPERANDS):
        if rows.data[slot] != NULL:
            rows.data[slot] += 2 * part * rows.length * item_size(feed.native)
    rows.summed = done
    run_span(feed, &rows, begin, end)


cdef bint may_stream(const Feed* feed) noexcept:
    """If the result is large, is written once, and each of its rows starts on a cache line."""
    cdef const Source* out = &feed.sources[0]
    cdef uintptr_t offsets = <uintptr_t>feed.model.data[OUT]
    cdef int i
    if out.slot != OUT or out.is_buffered or feed.rows * feed.model.length * out.item_size < STREAM_FROM_BYTES:
        return False
    for i in range(feed.ndim):
        offsets |= out.strides[i]
    for i in range(VALUES, ROW_OPERANDS):
        offsets |= feed.model.data[i] == feed.model.data[OUT]
    return offsets % CACHE_LINE == 0 and feed.model.data[VISIBLE] == NULL and feed.model.data[LABEL] == NULL


cdef int run_feed(Feed* feed, Py_ssize_t rows) except -1:
    cdef atomic[int] ran_out_of_memory
    cdef double elements = <double>rows * feed.model.length
    ran_out_of_memory.store(False)
    feed.rows, feed.ran_out_of_memory = rows, &ran_out_of_memory
    feed.model.streaming, feed.model.is_large = may_stream(feed), elements * item_size(feed.native) >= LARGE_BYTES
    if feed.parts:
        parallel_parts(run_part, feed, rows, feed.parts, 1, feed.model.length)
    else:
        parallel_for(run_range, feed, rows, max(1, GRAIN // feed.model.length), elements)
    if ran_out_of_memory.load():
        raise MemoryError
    return 0
