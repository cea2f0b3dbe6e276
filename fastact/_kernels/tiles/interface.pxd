"""A reduction is three passes over a tile, a grid of vectors. docs/architecture.md draws one."""

from fastact._kernels.interface cimport Storage


cdef enum Reduction:
    SOFTMAX
    LOG_SOFTMAX
    SHARES
    LOGSUMEXP
    SOFTMAX_BACKWARD
    LOG_SOFTMAX_BACKWARD
    EXTENT
    MOMENTS
    TOTAL

cdef enum:
    PASSES = 3
    MAX_GROUPS = 32
    STATE_BYTES = 896  # for each group: seven vectors, which also spreads them over the cache's sets

cdef struct Grid:
    char* data
    Py_ssize_t group_stride
    Py_ssize_t step_stride
    Py_ssize_t ahead  # from here to what will be read a little later
    Storage storage

cdef struct Tile:
    Grid out
    Grid values
    Grid gradient
    Grid where
    Reduction reduction
    double inverse_temperature
    int groups
    Py_ssize_t steps
    bint is_large  # too large to stay in the cache between passes
    int block  # steps to take in one group before moving to the next
    # Lanes in use: in most vectors, in the last group's and in the last step's.
    int count
    int last_group_count
    int last_step_count
    # Within a vector, a line has `span` entries that lie `pitch` lanes apart.
    int span
    int pitch
    const void* folding

cdef struct ReductionKernels:
    int lanes
    size_t state_bytes
    size_t folding_bytes
    void (*plan_folding)(void* folding, int span, int pitch) noexcept nogil
    void (*sweep)(const Tile* tile, int number, void* state) noexcept nogil
    # Merges the states of a tile's segments, which lie end to end, and gives each the outcome.
    void (*combine)(const Tile* tile, int number, void* states, int segments) noexcept nogil

cdef enum:
    FOLDING_BYTES = 4096
