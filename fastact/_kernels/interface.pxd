"""What the runtime and the kernels share. A kernel module exports one table, in a capsule."""

cdef enum Storage:
    ABSENT
    CONSTANT
    FLOAT32
    FLOAT64
    FLOAT16
    BFLOAT16
    BOOLEAN


# Elementwise: OUT = formula(INPUT + BIAS, parameters...) * FACTOR * SECOND_FACTOR

cdef enum:
    OUT = 0
    INPUT = 1
    FACTOR = 2
    SECOND_FACTOR = 3
    BIAS = 4
    PARAMETER = 5
    MAX_PARAMETERS = 5
    OPERANDS = 10
    MAX_LANES = 64

cdef struct Operand:
    char* data
    double constant
    Storage storage

# Runs over elements begin to end, a whole number of vectors.
ctypedef void (*Loop)(const Operand* operands, Py_ssize_t begin, Py_ssize_t end, bint streaming) noexcept nogil

cdef struct ElementwiseKernels:
    int lanes
    Loop* loops


# Reductions: three passes over a tile, a grid of vectors. The steps of one group are reduced together.

cdef enum Reduction:
    SOFTMAX
    LOG_SOFTMAX
    LOGSUMEXP
    SOFTMAX_BACKWARD
    LOG_SOFTMAX_BACKWARD
    EXTENT
    MOMENTS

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
    double temperature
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
    void (*plan_folding)(void* folding, int span, int pitch) noexcept nogil
    void (*sweep)(const Tile* tile, int number, void* state) noexcept nogil
    # Merges the states of a tile's segments, which lie end to end, and gives each the outcome.
    void (*combine)(const Tile* tile, int number, void* states, int segments) noexcept nogil

cdef enum:
    FOLDING_BYTES = 4096


# Radial functions: each row of `points` against each centre.

cdef enum Profile:
    GAUSSIAN
    MULTIQUADRIC
    INVERSE_MULTIQUADRIC

cdef struct Pairs:
    Profile profile
    Py_ssize_t dimensions
    Py_ssize_t centers
    # Coordinates in double precision, as (panel, dimension, lane); spreads as (panel, lane).
    const double* panels
    const double* spreads
    const char* points
    Storage point_storage
    # The result, or in the backward pass its gradient: rows of `centers` elements.
    char* matrix
    Storage matrix_storage

cdef struct Gradients:
    double* points
    double* panels
    double* spreads

cdef enum:
    RADIAL_ROWS = 4

cdef struct RadialKernels:
    int lanes
    # `scratch` holds RADIAL_ROWS * (dimensions + padded centres) doubles.
    void (*forward)(const Pairs* pairs, Py_ssize_t begin, Py_ssize_t end, double* scratch) noexcept nogil
    void (*backward)(const Pairs* pairs, Py_ssize_t begin, Py_ssize_t end, double* scratch,
                     const Gradients* sums) noexcept nogil


cdef inline int item_size(Storage storage) noexcept nogil:
    return 4 if storage == FLOAT32 else 8 if storage == FLOAT64 else 1 if storage == BOOLEAN else 2
