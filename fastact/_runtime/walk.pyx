"""Feeds arrays of any layout to a loop that takes only whole vectors of contiguous elements."""

cimport numpy as cnp
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

from fastact._kernels.interface cimport CONSTANT, MAX_LANES, OUT, PARAMETER, item_size
from fastact._runtime.arrays cimport FEWEST_WITHOUT_GIL
from fastact._runtime.threads cimport parallel_for


cdef extern from "<atomic>" nogil:
    void fence "std::atomic_thread_fence" (int order)
    const int SEQUENTIAL "std::memory_order_seq_cst"

cdef enum:
    CACHE_LINE = 64
    GRAIN = 2048
    BUFFER_ELEMENTS = 3072  # shared among the operands; it fits the first-level cache
    SHORT_ROW = 96
    ALIGN_FROM = 512
    # A larger result would push itself out of the cache before anyone read it.
    STREAM_FROM_BYTES = 24 << 20

ctypedef fused word:
    uint16_t
    uint32_t
    uint64_t

ctypedef fused integer:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef void run_padded(const Walk* walk, const Operand* operands, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    """Runs less than a vector, through the same loop as any other element."""
    cdef double buffers[OPERANDS][MAX_LANES]
    cdef Operand padded[OPERANDS]
    cdef int i, slot, size
    memcpy(padded, operands, sizeof(padded))
    padded[OUT].data = <char*>buffers[0]
    for i in range(1, walk.source_count):
        slot = walk.sources[i].slot
        if operands[slot].storage != CONSTANT:
            size = item_size(operands[slot].storage)
            padded[slot].data = <char*>buffers[i]
            memset(buffers[i], 0, walk.lanes * size)
            memcpy(buffers[i], operands[slot].data + begin * size, (end - begin) * size)
    walk.loop(padded, 0, walk.lanes, False)
    size = walk.sources[0].item_size
    memcpy(operands[OUT].data + begin * size, buffers[0], (end - begin) * size)


cdef void run_span(const Walk* walk, const Operand* operands, Py_ssize_t count, bint may_stream) noexcept nogil:
    """Runs contiguous operands. Ragged ends overlap the middle, unless that would apply the formula twice."""
    cdef Py_ssize_t lanes = walk.lanes, size = walk.sources[0].item_size, begin = 0, end
    cdef uintptr_t address = <uintptr_t>operands[OUT].data
    cdef Py_ssize_t line = min(<Py_ssize_t>CACHE_LINE, lanes * size)
    cdef bint aligned = count >= ALIGN_FROM and address & (size - 1) == 0
    if aligned:
        begin = <Py_ssize_t>(-address & (line - 1)) // size
    end = begin + ((count - begin) & -lanes)
    if begin > 0:
        if walk.in_place:
            run_padded(walk, operands, 0, begin)
        else:
            walk.loop(operands, 0, lanes, False)
    if end > begin:
        walk.loop(operands, begin, end, may_stream and aligned)
    if end < count:
        if walk.in_place or count < lanes:
            run_padded(walk, operands, end, count)
        else:
            walk.loop(operands, count - lanes, count, False)


cdef inline void copy_words(word* _, char* target, Py_ssize_t target_stride, const char* source,
                            Py_ssize_t source_stride, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef word four[4]
    if target_stride == sizeof(word):
        # Writing four at once spares the vector load that follows most of its wait.
        for i in range(0, count - 3, 4):
            memcpy(&four[0], source + i * source_stride, sizeof(word))
            memcpy(&four[1], source + (i + 1) * source_stride, sizeof(word))
            memcpy(&four[2], source + (i + 2) * source_stride, sizeof(word))
            memcpy(&four[3], source + (i + 3) * source_stride, sizeof(word))
            memcpy(target + i * sizeof(word), four, sizeof(four))
        i = count & -4
    while i < count:
        memcpy(target + i * target_stride, source + i * source_stride, sizeof(word))
        i += 1


cdef inline void copy_row(int size, char* target, Py_ssize_t target_stride, const char* source,
                          Py_ssize_t source_stride, Py_ssize_t count) noexcept nogil:
    if target_stride == size and source_stride == size and count >= 8:
        memcpy(target, source, count * size)
    elif size == 4 and target_stride == 4 and source_stride == 8:  # Known strides turn into shuffles.
        copy_words(<uint32_t*>NULL, target, 4, source, 8, count)
    elif size == 4:
        copy_words(<uint32_t*>NULL, target, target_stride, source, source_stride, count)
    elif size == 8:
        copy_words(<uint64_t*>NULL, target, target_stride, source, source_stride, count)
    else:
        copy_words(<uint16_t*>NULL, target, target_stride, source, source_stride, count)


cdef inline void convert_integers(integer* _, double* target, const char* source, Py_ssize_t stride,
                                  Py_ssize_t count) noexcept nogil:
    cdef integer value
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&value, source + i * stride, sizeof(integer))
        target[i] = <double>value


cdef void convert_row(const Source* source, double* target, const char* data, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t stride = source.strides[0]
    cdef Py_ssize_t i
    if source.integer_type == cnp.NPY_BOOL:
        for i in range(count):
            target[i] = data[i * stride] != 0
    elif cnp.PyTypeNum_ISSIGNED(source.integer_type):
        if source.item_size == 8:
            convert_integers(<int64_t*>NULL, target, data, stride, count)
        elif source.item_size == 4:
            convert_integers(<int32_t*>NULL, target, data, stride, count)
        elif source.item_size == 2:
            convert_integers(<int16_t*>NULL, target, data, stride, count)
        else:
            convert_integers(<int8_t*>NULL, target, data, stride, count)
    elif source.item_size == 8:
        convert_integers(<uint64_t*>NULL, target, data, stride, count)
    elif source.item_size == 4:
        convert_integers(<uint32_t*>NULL, target, data, stride, count)
    elif source.item_size == 2:
        convert_integers(<uint16_t*>NULL, target, data, stride, count)
    else:
        convert_integers(<uint8_t*>NULL, target, data, stride, count)


cdef void gather(const Source* source, char* buffer, const char* data, Py_ssize_t rows,
                 Py_ssize_t columns) noexcept nogil:
    cdef int size = source.item_size
    cdef Py_ssize_t row
    for row in range(rows):
        if source.integer_type >= 0:
            convert_row(source, <double*>buffer + row * columns, data + row * source.strides[1], columns)
        else:
            copy_row(size, buffer + row * columns * size, size,
                     data + row * source.strides[1], source.strides[0], columns)


cdef inline bint is_constant(const Source* source, bint several_rows) noexcept nogil:
    return source.slot >= PARAMETER and source.strides[0] == 0 and not several_rows


cdef inline bint needs_buffer(const Walk* walk, const Source* source, bint several_rows) noexcept nogil:
    if source.integer_type >= 0 or source.strides[0] != source.item_size:
        return not is_constant(source, several_rows)
    return several_rows and source.strides[1] != walk.shape[0] * source.item_size


cdef bint joins_rows(const Walk* walk) noexcept nogil:
    """Whether one block should take several rows: they are short, or joining them copies next to nothing."""
    cdef int i
    if walk.shape[1] == 1 or walk.shape[0] >= ALIGN_FROM:
        return False
    for i in range(walk.source_count if walk.shape[0] >= SHORT_ROW else 0):
        if walk.sources[i].strides[1] != 0 and needs_buffer(walk, &walk.sources[i], True):
            return False
    return True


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
    cdef Py_ssize_t width = walk.shape[0], capacity = end, rest, index, row, column, rows, columns
    cdef bint several_rows = joins_rows(walk)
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
    memcpy(operands, walk.operands, sizeof(operands))

    while position < end:
        rest, column = position // width, position % width
        row = rest % walk.shape[1]
        rows, columns = 1, min(width - column, end - position, capacity)
        if several_rows and columns == width:
            rows = min(min(capacity, end - position) // width, walk.shape[1] - row)
            if rows > 4:
                rows &= -16 if rows >= 16 else -4  # Blocks then tend to be whole vectors.
        for i in range(walk.source_count):
            data[i] = walk.operands[walk.sources[i].slot].data + column * walk.sources[i].strides[0]
        for axis in range(1, walk.ndim):
            rest, index = rest // walk.shape[axis], rest % walk.shape[axis]
            for i in range(walk.source_count):
                data[i] += index * walk.sources[i].strides[axis]

        for i in range(walk.source_count):
            source = &walk.sources[i]
            operands[source.slot].data = data[i] if buffers[i] == NULL else buffers[i]
            if is_constant(source, several_rows):
                operands[source.slot].storage = CONSTANT
                operands[source.slot].constant = number_at(data[i], source.item_size)
            elif i > 0 and buffers[i] != NULL and (held[i] != data[i] or held_count[i] < rows * columns):
                gather(source, buffers[i], data[i], rows, columns)
                held[i], held_count[i] = data[i], rows * columns
        run_span(walk, operands, rows * columns, walk.streaming and buffers[0] == NULL)
        if buffers[0] != NULL:
            source = &walk.sources[0]
            for row in range(rows):
                copy_row(source.item_size, data[0] + row * source.strides[1], source.strides[0],
                         buffers[0] + row * columns * source.item_size, source.item_size, columns)
        position += rows * columns
    if walk.streaming:
        fence(SEQUENTIAL)


cdef bint is_one_span(const Walk* walk, Py_ssize_t size) noexcept nogil:
    cdef int i
    for i in range(walk.source_count):
        if walk.sources[i].integer_type >= 0 or walk.sources[i].strides[0] != walk.sources[i].item_size:
            return False
    return walk.shape[0] == size


cdef void run_walk(Walk* walk, Py_ssize_t size) noexcept:
    cdef int i
    walk.in_place = False
    for i in range(1, walk.source_count):
        walk.in_place |= walk.operands[walk.sources[i].slot].data == walk.operands[OUT].data
    walk.streaming = not walk.in_place and size * walk.sources[0].item_size >= STREAM_FROM_BYTES
    if size >= FEWEST_WITHOUT_GIL:
        with nogil:
            parallel_for(run_range, walk, size, GRAIN, size)
    elif is_one_span(walk, size):
        run_span(walk, walk.operands, size, False)
    else:
        run_range(walk, 0, size)
