"""A row kernel takes some contiguous rows in its own precision. The runtime converts and gathers any others."""


cdef enum:
    # With a value for each entry. WHERE has a byte.
    OUT, VALUES, GRADIENT, WEIGHT, BIAS, WHERE
    # With a float64 for each row. VISIBLE says how many of its entries count, and LABEL is a class, or -1.
    TEMPERATURE, VISIBLE, LABEL, GAIN, RESULT, SIGN
    # Sums over the rows: two rows each, whose sum is the total so far.
    WEIGHT_TOTAL, BIAS_TOTAL
    ROW_OPERANDS

cdef struct Rows:
    char* data[ROW_OPERANDS]  # NULL if absent
    Py_ssize_t strides[ROW_OPERANDS]  # from row to row
    Py_ssize_t count, length
    Py_ssize_t summed  # how many rows the totals hold already
    double option
    bint is_large  # The rows come from beyond the cache.
    bint streaming

ctypedef void (*RowLoop)(const Rows* rows) noexcept nogil
