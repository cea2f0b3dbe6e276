"""The normalisers and their inverses. They run in double precision.

`unit` is a power of two, below 1 only for columns whose differences could overflow.
`residual` is what the centre lost when it was rounded.
"""

from fastact._kernels.elementary cimport *
from fastact._kernels.formulas.sigmoids cimport tanh
from fastact._kernels.vector cimport *


cdef inline vector standardize(vector x, vector unit, vector center, vector spread, vector residual) noexcept nogil:
    return (fms(x, unit, center) - residual) / spread


cdef inline vector unstandardize(vector z, vector unit, vector center, vector spread, vector residual) noexcept nogil:
    return (fma(z, spread, residual) + center) / unit


cdef inline vector to_range(
    vector x, vector unit, vector center, vector spread, vector low, vector high
) noexcept nogil:
    """In this form both ends of the range are met exactly."""
    cdef vector share = standardize(x, unit, center, spread, 0.0)
    return fma(share, high, fnma(share, low, low))


cdef inline vector from_range(
    vector z, vector unit, vector center, vector spread, vector low, vector high
) noexcept nogil:
    return unstandardize((z - low) / (high - low), unit, center, spread, 0.0)


cdef inline vector squash(vector x, vector unit, vector center, vector spread, vector residual) noexcept nogil:
    return tanh(standardize(x, unit, center, spread, residual) * 0.5)


cdef inline vector unsquash(vector z, vector unit, vector center, vector spread, vector residual) noexcept nogil:
    return unstandardize(log_of_sum(1.0, z) - log_of_sum(1.0, -z), unit, center, spread, residual)


cdef inline vector shifted_log(vector x, vector offset) noexcept nogil:
    return log_of_sum(x, offset)


cdef inline vector shifted_exp(vector z, vector offset) noexcept nogil:
    """Near z = 0, exp(z) - 1 keeps the digits that an offset of 1 would cancel."""
    return select(magnitude(z) < 0.5, expm1_times(1.0, z) + (1.0 - offset), exp_times(1.0, z) - offset)
