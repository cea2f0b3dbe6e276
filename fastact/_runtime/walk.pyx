"""Feeds arrays of any layout to a loop that takes only whole vectors of contiguous elements."""

from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memset

from fastact._kernels.elementwise.interface cimport MAX_LANES, RESULT, WHERE
from fastact._kernels.interface cimport ABSENT, CACHE_LINE, CONSTANT, STREAM_FROM_BYTES, item_size
from fastact._runtime.copies cimport convert_row, copy_row, scatter_row
from fastact._runtime.programs cimport run_program
from fastact._runtime.threads cimport parallel_for


cdef extern from "platform.h" nogil:
    void store_fence()

cdef enum:
    BUFFER_ELEMENTS = 3072  # shared among the operands; it fits the first-level cache
    SHORT_ROW = 96
    ALIGN_FROM = 512
    STREAM_RAGGED_FROM = 8192
    LARGE_BYTES = 2 << 20


cdef inline const char* flags_from(const Operand* operands, Py_ssize_t index) noexcept nogil:
    return <char*>NULL if operands[WHERE].storage == ABSENT else operands[WHERE].data + index


cdef inline void run_loop(const Walk* walk, const Operand* operands, Py_ssize_t begin, Py_ssize_t end,
                          bint streaming) noexcept nogil:
    if walk.program == NULL:
        walk.loop(operands, begin, end, streaming)
    else:
        run_program(walk.program, walk.loops, walk.identity, walk.native, walk.lanes, operands, begin, end, streaming,
                    walk.is_large)


cdef void run_padded(const Walk* walk, const Operand* operands, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    """Runs less than a vector, through the same loop as any other element."""
    cdef double buffers[OPERANDS][MAX_LANES]
    cdef Operand padded[OPERANDS]
    cdef int i, slot, size
    memcpy(padded, operands, walk.slots * sizeof(Operand))
    for i in range(walk.source_count):
        slot = walk.sources[i].slot
        padded[slot].data = <char*>buffers[i]
        if i >= walk.results and operands[slot].storage != CONSTANT:
            size = item_size(operands[slot].storage)
            memset(buffers[i], 0, walk.lanes * size)
            memcpy(buffers[i], operands[slot].data + begin * size, (end - begin) * size)
    run_loop(walk, padded, 0, walk.lanes, False)
    for i in range(walk.results):
        size = walk.sources[i].item_size
        scatter_row(size, operands[RESULT + i].data + begin * size, size, <char*>buffers[i],
                    flags_from(operands, begin), end - begin)


cdef void run_span(const Walk* walk, const Operand* operands, Py_ssize_t count, bint may_stream) noexcept nogil:
    """Runs contiguous operands. Ragged ends overlap the middle, unless that would apply the formula twice."""
    cdef Py_ssize_t lanes = walk.lanes, size = walk.sources[0].item_size, begin = 0, end
    cdef uintptr_t address = <uintptr_t>operands[RESULT].data
    cdef Py_ssize_t line = min(<Py_ssize_t>CACHE_LINE, lanes * size)
    cdef bint aligned = count >= ALIGN_FROM and address & (size - 1) == 0
    cdef int i
    for i in range(1, walk.results):
        may_stream &= walk.sources[i].item_size == size and (<uintptr_t>operands[RESULT + i].data - address) % line == 0
    if aligned:
        begin = <Py_ssize_t>(-address & (line - 1)) // size
    end = begin + ((count - begin) & -lanes)
    # A plain store to a line that was just streamed waits for memory.
    may_stream &= aligned and (end - begin == count or count >= STREAM_RAGGED_FROM)
    if begin > 0:
        if walk.in_place:
            run_padded(walk, operands, 0, begin)
        else:
            run_loop(walk, operands, 0, lanes, False)
    if end > begin:
        run_loop(walk, operands, begin, end, may_stream)
    if end < count:
        if walk.in_place or count < lanes:
            run_padded(walk, operands, end, count)
        else:
            run_loop(walk, operands, count - lanes, count, False)


cdef void gather(const Walk* walk, const Source* source, char* buffer, const char* data, Py_ssize_t rows,
                 Py_ssize_t columns) noexcept nogil:
    cdef int size = source.item_size, native_size = item_size(walk.native)
    cdef Py_ssize_t row
    for row in range(rows):
        if source.number_type >= 0:
            convert_row(source.number_type, size, buffer + row * columns * native_size, native_size,
                        data + row * source.strides[1], source.strides[0], columns)
        else:
            copy_row(size, buffer + row * columns * size, size,
                     data + row * source.strides[1], source.strides[0], columns)


cdef inline bint is_constant(const Walk* walk, const Source* source, bint several_rows) noexcept nogil:
    if source.slot < walk.first_parameter or source.number_type >= 0 or source.item_size == 2:
        return False
    return source.strides[0] == 0 and not several_rows


cdef inline bint needs_buffer(const Walk* walk, const Source* source, bint several_rows) noexcept nogil:
    if walk.totals != NULL and source.slot == RESULT:
        return True
    if source.number_type >= 0 or source.strides[0] != source.item_size:
        return not is_constant(walk, source, several_rows)
    if walk.operands[WHERE].storage != ABSENT and RESULT <= source.slot < RESULT + walk.results:
        if walk.operands[source.slot].storage != walk.native:
            return True
    return several_rows and source.strides[1] != walk.shape[0] * source.item_size


cdef bint joins_rows(const Walk* walk) noexcept nogil:
    """Whether one block should take several rows: they are short, or joining them copies little beside what it saves
    in starting a program's steps."""
    cdef int copies = 0, i
    if walk.shape[1] == 1 or walk.shape[0] >= ALIGN_FROM:
        return False
    for i in range(walk.source_count if walk.shape[0] >= SHORT_ROW else 0):
        copies += walk.sources[i].strides[1] != 0 and needs_buffer(walk, &walk.sources[i], True)
    return copies <= (0 if walk.program == NULL else walk.program.count // 2)


cdef inline double number_at(const char* data, int size) noexcept nogil:
    cdef float single
    cdef double twice
    if size == 4:
        memcpy(&single, data, 4)
        return single
    memcpy(&twice, data, 8)
    return twice


cdef void run_range(const void* job, Py_ssize_t position, Py_ssize_t end) noexcept nogil:
    """Runs block by block: part of a long row, or several short rows."""
    cdef const Walk* walk = <const Walk*>job
    cdef const Source* source
    cdef Operand operands[OPERANDS]
    cdef double pool[BUFFER_ELEMENTS + CACHE_LINE]
    cdef char* buffers[OPERANDS]
    cdef char* data[OPERANDS]
    # What each buffer holds; a parameter that repeats on every row is gathered only once.
    cdef const char* held[OPERANDS]
    cdef Py_ssize_t held_count[OPERANDS]
    cdef Py_ssize_t width = walk.shape[0], capacity = end, room, rest, index, row, column, rows, columns
    cdef Py_ssize_t whole_rows = max(1, walk.lanes // (width & -width))  # So many make whole vectors.
    cdef bint several_rows = joins_rows(walk), streaming = walk.streaming
    cdef char* free = <char*>((<uintptr_t>pool + CACHE_LINE - 1) & -CACHE_LINE)
    cdef int i, axis, buffered = 0

    for i in range(walk.source_count):
        buffered += needs_buffer(walk, &walk.sources[i], several_rows)
    if buffered > 0:
        capacity = min(BUFFER_ELEMENTS // buffered, 1536) & -MAX_LANES
    for i in range(walk.source_count):
        buffers[i], held[i], held_count[i] = <char*>NULL, <char*>NULL, 0
        if needs_buffer(walk, &walk.sources[i], several_rows):
            buffers[i] = free
            free += capacity * 8
            streaming &= i >= walk.results
    memcpy(operands, walk.operands, walk.slots * sizeof(Operand))

    while position < end:
        rest, column = position // width, position % width
        row = rest % walk.shape[1]
        room = min(capacity, end - position, end if walk.totals == NULL else GRAIN - position % GRAIN)
        rows, columns = 1, min(width - column, room)
        if several_rows and columns == width:
            rows = min(room // width, walk.shape[1] - row)
            rows = rows & -whole_rows or rows
        for i in range(walk.source_count):
            data[i] = walk.operands[walk.sources[i].slot].data + column * walk.sources[i].strides[0]
        for axis in range(1, walk.ndim):
            rest, index = rest // walk.shape[axis], rest % walk.shape[axis]
            for i in range(walk.source_count):
                data[i] += index * walk.sources[i].strides[axis]

        for i in range(walk.source_count):
            source = &walk.sources[i]
            operands[source.slot].data = data[i] if buffers[i] == NULL else buffers[i]
            if is_constant(walk, source, several_rows):
                operands[source.slot].storage = CONSTANT
                operands[source.slot].constant = number_at(data[i], source.item_size)
            elif i >= walk.results and buffers[i] != NULL and (held[i] != data[i] or held_count[i] < rows * columns):
                gather(walk, source, buffers[i], data[i], rows, columns)
                held[i], held_count[i] = data[i], rows * columns
        run_span(walk, operands, rows * columns, streaming)
        if walk.totals != NULL:
            walk.totals[position // GRAIN] += walk.total(buffers[0], rows * columns)
        for i in range(walk.totals != NULL, walk.results):
            source = &walk.sources[i]
            for row in range(rows if buffers[i] != NULL else 0):
                scatter_row(source.item_size, data[i] + row * source.strides[1], source.strides[0],
                            buffers[i] + row * columns * source.item_size, flags_from(operands, row * columns), columns)
        position += rows * columns
    if streaming:
        store_fence()


cdef bint is_one_span(const Walk* walk, Py_ssize_t size) noexcept nogil:
    cdef int i
    for i in range(walk.source_count):
        if walk.sources[i].strides[0] == 0 or needs_buffer(walk, &walk.sources[i], False):
            return False
    return walk.shape[0] == size


cdef inline void plan(Walk* walk, Py_ssize_t size) noexcept nogil:
    cdef int i, result
    walk.in_place = False
    for result in range(RESULT, RESULT + walk.results):
        for i in range(walk.results, walk.source_count):
            walk.in_place |= walk.operands[walk.sources[i].slot].data == walk.operands[result].data
    walk.is_large = size * walk.sources[0].item_size * walk.source_count >= LARGE_BYTES
    walk.streaming = not walk.in_place and size * walk.sources[0].item_size >= STREAM_FROM_BYTES


cdef void run_walk_here(Walk* walk, Py_ssize_t size) noexcept nogil:
    """Contiguous operands, on this thread."""
    plan(walk, size)
    run_span(walk, walk.operands, size, walk.streaming)
    if walk.streaming:
        store_fence()


cdef int run_walk(Walk* walk, Py_ssize_t size) except -1:
    plan(walk, size)
    if size < GRAIN and is_one_span(walk, size):
        run_span(walk, walk.operands, size, False)
        return 0
    return parallel_for(run_range, walk, size, GRAIN, size)
