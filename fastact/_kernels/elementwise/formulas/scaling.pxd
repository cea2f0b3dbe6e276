"""The normalisers and their inverses. They run in double precision.

`unit` is a power of two, below 1 only for columns whose differences could overflow.
`residual` is what the centre lost when it was rounded.
"""

from fastact._kernels.math.elementary cimport *
from fastact._kernels.elementwise.formulas.sigmoids cimport tanh
from fastact._kernels.simd.vector cimport *


cdef inline vector standardize(
    vector x, parameter unit, parameter center, parameter spread, parameter residual
) noexcept nogil:
    return (fms(x, unit, center) - residual) / spread


cdef inline vector unstandardize(
    vector x, parameter unit, parameter center, parameter spread, parameter residual
) noexcept nogil:
    return (fma(x, spread, residual) + center) / unit


cdef inline vector to_range(
    vector x, parameter unit, parameter center, parameter spread, parameter low, parameter high
) noexcept nogil:
    """In this form both ends of the range are met exactly."""
    cdef vector share = standardize(x, unit, center, spread, 0.0)
    return fma(share, high, fnma(share, low, low))


cdef inline vector from_range(
    vector x, parameter unit, parameter center, parameter spread, parameter low, parameter high
) noexcept nogil:
    return unstandardize((x - low) / (high - low), unit, center, spread, 0.0)


cdef inline vector squash(
    vector x, parameter unit, parameter center, parameter spread, parameter residual
) noexcept nogil:
    return tanh(standardize(x, unit, center, spread, residual) * 0.5)


cdef inline vector unsquash(
    vector x, parameter unit, parameter center, parameter spread, parameter residual,
    parameter reach, parameter epsilon, parameter largest
) noexcept nogil:
    """Scores from `reach` up all give 1. The data there is moved outwards, so that rounding cannot bring it back."""
    cdef vector score = select(magnitude(x) == 1.0, flip_sign(reach, x), log_of_sum(1.0, x) - log_of_sum(1.0, -x))
    cdef vector data = unstandardize(score, unit, center, spread, residual)
    return select(magnitude(x) == 1.0, clip(fma(flip_sign(epsilon, x), magnitude(data), data), -largest, largest), data)


cdef inline vector shifted_log(vector x, parameter offset) noexcept nogil:
    return log_of_sum(x, offset)


cdef inline vector shifted_exp(vector x, parameter offset) noexcept nogil:
    """Near x = 0, exp(x) - 1 keeps the digits that an offset of 1 would cancel."""
    return select(magnitude(x) < 0.5, expm1_times(1.0, x) + (1.0 - offset), exp_times(1.0, x) - offset)
