"""What every family of kernels shares with the runtime. A kernel module exports one table, in a capsule."""

cdef enum:
    CACHE_LINE = 64
    # A larger result would push itself out of the cache before anyone read it.
    STREAM_FROM_BYTES = 12 << 20

cdef enum Storage:
    ABSENT
    CONSTANT
    FLOAT32
    FLOAT64
    FLOAT16
    BFLOAT16
    BOOLEAN
    STAGE  # The data is a Stage.


cdef inline int item_size(Storage storage) noexcept nogil:
    return 4 if storage == FLOAT32 else 8 if storage == FLOAT64 else 1 if storage == BOOLEAN else 2
