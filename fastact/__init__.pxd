# fastact for Cython. Written by tools/write_stubs.py: change the catalogue, not this.
#
# Each function reads `count` contiguous floats or doubles from x, and writes as many to out, which may overlap x.
# It runs on the calling thread. A bad parameter raises ValueError before anything is written.

from cython cimport floating

cdef int identity(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int identity_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int heaviside(const floating* x, floating* out, Py_ssize_t count, double at_zero) except -1 nogil
cdef int heaviside_derivative(const floating* x, floating* out, Py_ssize_t count, double at_zero) except -1 nogil
cdef int relu(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int relu_derivative(const floating* x, floating* out, Py_ssize_t count, double at_zero) except -1 nogil
cdef int leaky_relu(const floating* x, floating* out, Py_ssize_t count, double negative_slope) except -1 nogil
cdef int leaky_relu_derivative(
    const floating* x, floating* out, Py_ssize_t count, double negative_slope, double at_zero) except -1 nogil
cdef int relu6(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int relu6_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int relu_squared(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int relu_squared_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int hard_sigmoid(const floating* x, floating* out, Py_ssize_t count, double slope) except -1 nogil
cdef int hard_sigmoid_derivative(const floating* x, floating* out, Py_ssize_t count, double slope) except -1 nogil
cdef int hard_swish(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int hard_swish_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int hard_tanh(const floating* x, floating* out, Py_ssize_t count, double min_val, double max_val) except -1 nogil
cdef int hard_tanh_derivative(
    const floating* x, floating* out, Py_ssize_t count, double min_val, double max_val) except -1 nogil
cdef int hard_shrink(const floating* x, floating* out, Py_ssize_t count, double lambd) except -1 nogil
cdef int hard_shrink_derivative(const floating* x, floating* out, Py_ssize_t count, double lambd) except -1 nogil
cdef int soft_shrink(const floating* x, floating* out, Py_ssize_t count, double lambd) except -1 nogil
cdef int soft_shrink_derivative(const floating* x, floating* out, Py_ssize_t count, double lambd) except -1 nogil
cdef int threshold(const floating* x, floating* out, Py_ssize_t count, double threshold, double value) except -1 nogil
cdef int threshold_derivative(
    const floating* x, floating* out, Py_ssize_t count, double threshold, double value) except -1 nogil
cdef int sparse_plus(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int sparse_plus_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int sparse_sigmoid(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int sparse_sigmoid_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int sigmoid(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int sigmoid_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int tanh(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int tanh_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int normalizable_sigmoid(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int normalizable_sigmoid_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int rectified_sigmoid(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int rectified_sigmoid_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int softsign(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int softsign_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int tanh_shrink(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int tanh_shrink_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int logit(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int logit_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int exponential(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int exponential_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int log1mexp(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int log1mexp_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int elu(const floating* x, floating* out, Py_ssize_t count, double alpha) except -1 nogil
cdef int elu_derivative(const floating* x, floating* out, Py_ssize_t count, double alpha) except -1 nogil
cdef int selu(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int selu_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int celu(const floating* x, floating* out, Py_ssize_t count, double alpha) except -1 nogil
cdef int celu_derivative(const floating* x, floating* out, Py_ssize_t count, double alpha) except -1 nogil
cdef int softplus(const floating* x, floating* out, Py_ssize_t count, double beta) except -1 nogil
cdef int softplus_derivative(const floating* x, floating* out, Py_ssize_t count, double beta) except -1 nogil
cdef int log_sigmoid(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int log_sigmoid_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int squareplus(const floating* x, floating* out, Py_ssize_t count, double b) except -1 nogil
cdef int squareplus_derivative(const floating* x, floating* out, Py_ssize_t count, double b) except -1 nogil
cdef int silu(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int silu_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int swish(const floating* x, floating* out, Py_ssize_t count, double beta) except -1 nogil
cdef int swish_derivative(const floating* x, floating* out, Py_ssize_t count, double beta) except -1 nogil
cdef int gelu(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int gelu_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int gelu_tanh(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int gelu_tanh_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int quick_gelu(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int quick_gelu_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int mish(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int mish_derivative(const floating* x, floating* out, Py_ssize_t count) except -1 nogil

# Over one row of `count` entries, or over several that follow each other.
cdef int softmax(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int softmax_rows(const floating* x, floating* out, Py_ssize_t rows, Py_ssize_t count) except -1 nogil
cdef int log_softmax(const floating* x, floating* out, Py_ssize_t count) except -1 nogil
cdef int log_softmax_rows(const floating* x, floating* out, Py_ssize_t rows, Py_ssize_t count) except -1 nogil
