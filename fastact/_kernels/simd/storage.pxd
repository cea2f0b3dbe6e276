"""Reading and writing vectors in any storage type. float64 storage needs a float64 kernel."""

from fastact._kernels.interface cimport BOOLEAN, FLOAT16, FLOAT32, FLOAT64, Storage, item_size
from fastact._kernels.simd.vector cimport *


cdef inline bint is_native(Storage storage) noexcept nogil:
    return storage == (FLOAT32 if SINGLE else FLOAT64)


cdef inline vector read(const char* data, Storage storage, Py_ssize_t index) noexcept nogil:
    if likely(is_native(storage)):
        return load(data + index * sizeof(real))
    if not SINGLE and storage == FLOAT32:
        return load_float32(data + index * 4)
    if storage == FLOAT16:
        return load_float16(data + index * 2)
    return load_bfloat16(data + index * 2)


cdef inline void write(char* data, Storage storage, Py_ssize_t index, vector v, bint streaming) noexcept nogil:
    if likely(is_native(storage)):
        if unlikely(streaming):
            stream(data + index * sizeof(real), v)
        else:
            store(data + index * sizeof(real), v)
    elif not SINGLE and storage == FLOAT32:
        if streaming:
            stream_float32(data + index * 4, v)
        else:
            store_float32(data + index * 4, v)
    elif storage == FLOAT16:
        store_float16(data + index * 2, v)
    else:
        store_bfloat16(data + index * 2, v)


cdef inline vector read_first(const char* data, Storage storage, int count) noexcept nogil:
    """Touches only `count` elements. The other lanes are zero."""
    cdef vector padded
    if count == LANES:
        return read(data, storage, 0)
    if is_native(storage):
        return load_first(data, count)
    padded = 0.0
    copy_to_padded(<char*>&padded, data, count * item_size(storage))
    return read(<char*>&padded, storage, 0)


cdef inline void write_first(char* data, Storage storage, vector v, int count) noexcept nogil:
    cdef vector padded
    if count == LANES:
        write(data, storage, 0, v, False)
    elif is_native(storage):
        store_first(data, v, count)
    else:
        write(<char*>&padded, storage, 0, v, False)
        copy_from_padded(data, <char*>&padded, count * item_size(storage))


cdef inline mask read_flags(const char* data, int count) noexcept nogil:
    cdef vector padded
    if count == LANES:
        return load_bool(data) > 0.0
    padded = 0.0
    copy_to_padded(<char*>&padded, data, count * item_size(BOOLEAN))
    return load_bool(&padded) > 0.0
