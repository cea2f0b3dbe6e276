"""Copying rows of any stride to and from the walk's buffers."""

cimport numpy as cnp
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused number:
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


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
    elif size == 2:
        copy_words(<uint16_t*>NULL, target, target_stride, source, source_stride, count)
    else:
        copy_words(<uint8_t*>NULL, target, target_stride, source, source_stride, count)


cdef inline void copy_flagged_words(word* _, char* target, Py_ssize_t stride, const char* source, const char* flags,
                                    Py_ssize_t count) noexcept nogil:
    cdef char unused[8]
    cdef char* places[2]
    cdef Py_ssize_t i
    places[0] = unused
    for i in range(count):  # Without a branch, which a random mask would defeat.
        places[1] = target + i * stride
        memcpy(places[flags[i] != 0], source + i * sizeof(word), sizeof(word))


cdef inline void scatter_row(int size, char* target, Py_ssize_t stride, const char* source, const char* flags,
                             Py_ssize_t count) noexcept nogil:
    """Copies from a contiguous source: all of it, or if there are flags, where they are true."""
    if flags == NULL:
        copy_row(size, target, stride, source, size, count)
    elif size == 4:
        copy_flagged_words(<uint32_t*>NULL, target, stride, source, flags, count)
    elif size == 8:
        copy_flagged_words(<uint64_t*>NULL, target, stride, source, flags, count)
    else:
        copy_flagged_words(<uint16_t*>NULL, target, stride, source, flags, count)


cdef inline void convert_numbers(number* _, char* target, int target_size, const char* source, Py_ssize_t stride,
                                 Py_ssize_t count) noexcept nogil:
    cdef number value
    cdef Py_ssize_t i
    if target_size == 4:
        for i in range(count):
            memcpy(&value, source + i * stride, sizeof(number))
            (<float*>target)[i] = <float>value
    else:
        for i in range(count):
            memcpy(&value, source + i * stride, sizeof(number))
            (<double*>target)[i] = <double>value


cdef inline void convert_row(int number_type, int size, char* target, int target_size, const char* data,
                             Py_ssize_t stride, Py_ssize_t count) noexcept nogil:
    """From booleans, integers or float64, by NumPy's number for the type, to contiguous float32 or float64."""
    cdef Py_ssize_t i
    if number_type == cnp.NPY_BOOL:
        for i in range(count if target_size == 4 else 0):
            (<float*>target)[i] = data[i * stride] != 0
        for i in range(count if target_size == 8 else 0):
            (<double*>target)[i] = data[i * stride] != 0
    elif number_type == cnp.NPY_DOUBLE:
        convert_numbers(<double*>NULL, target, target_size, data, stride, count)
    elif cnp.PyTypeNum_ISSIGNED(number_type):
        if size == 8:
            convert_numbers(<int64_t*>NULL, target, target_size, data, stride, count)
        elif size == 4:
            convert_numbers(<int32_t*>NULL, target, target_size, data, stride, count)
        elif size == 2:
            convert_numbers(<int16_t*>NULL, target, target_size, data, stride, count)
        else:
            convert_numbers(<int8_t*>NULL, target, target_size, data, stride, count)
    elif size == 8:
        convert_numbers(<uint64_t*>NULL, target, target_size, data, stride, count)
    elif size == 4:
        convert_numbers(<uint32_t*>NULL, target, target_size, data, stride, count)
    elif size == 2:
        convert_numbers(<uint16_t*>NULL, target, target_size, data, stride, count)
    else:
        convert_numbers(<uint8_t*>NULL, target, target_size, data, stride, count)
