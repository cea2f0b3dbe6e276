"""An activation of `gate` times `value`, and both gradients in one pass."""

from fastact._kernels.elementwise.formulas.self_gated cimport (
    gelu, gelu_slope, gelu_tanh, gelu_tanh_slope, silu, silu_slope
)
from fastact._kernels.elementwise.formulas.sigmoids cimport sigmoid, sigmoid_slope
from fastact._kernels.math.elementary cimport chain
from fastact._kernels.simd.vector cimport *


cdef inline vector glu(vector gate, vector value) noexcept nogil:
    return sigmoid(gate) * value


cdef inline void glu_backward(vector gate, vector value, vector dy, vector* dgate, vector* dvalue) noexcept nogil:
    dgate[0], dvalue[0] = chain(sigmoid_slope(gate) * value, dy), chain(sigmoid(gate), dy)


cdef inline vector swiglu(vector gate, vector value) noexcept nogil:
    return silu(gate) * value


cdef inline void swiglu_backward(vector gate, vector value, vector dy, vector* dgate, vector* dvalue) noexcept nogil:
    dgate[0], dvalue[0] = chain(silu_slope(gate) * value, dy), chain(silu(gate), dy)


cdef inline vector geglu(vector gate, vector value) noexcept nogil:
    return gelu(gate) * value


cdef inline void geglu_backward(vector gate, vector value, vector dy, vector* dgate, vector* dvalue) noexcept nogil:
    dgate[0], dvalue[0] = chain(gelu_slope(gate) * value, dy), chain(gelu(gate), dy)


cdef inline vector geglu_tanh(vector gate, vector value) noexcept nogil:
    return gelu_tanh(gate) * value


cdef inline void geglu_tanh_backward(
    vector gate, vector value, vector dy, vector* dgate, vector* dvalue
) noexcept nogil:
    dgate[0], dvalue[0] = chain(gelu_tanh_slope(gate) * value, dy), chain(gelu_tanh(gate), dy)
