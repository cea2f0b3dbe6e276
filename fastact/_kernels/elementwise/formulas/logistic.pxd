"""The cross-entropy of a sigmoid: weight * (pos_weight * t * softplus(-x) + (1 - t) * softplus(x))."""

from fastact._kernels.math.elementary cimport chain, exp_nonpositive, log_ratio
from fastact._kernels.simd.vector cimport *


cdef inline void logistic_both(
    vector logits, vector targets, parameter weight, parameter pos_weight, parameter gain, vector* loss, vector* slope
) noexcept nogil:
    """Both come from the side that the logit points away from, whose share is small, so a confident one keeps its
    digits."""
    cdef vector odds = exp_nonpositive(-magnitude(logits))
    cdef vector yes = pos_weight * targets, no = 1.0 - targets
    cdef vector wrong = select(logits > 0.0, no, yes), right = select(logits > 0.0, yes, no)
    cdef vector lesser = odds / (odds + 1.0)
    cdef vector outwards = fnma(right, lesser, fnma(wrong, lesser, wrong))
    loss[0] = chain(weight, fma(yes + no, log_ratio(odds / fma(odds, 0.5, 1.0)), chain(wrong, magnitude(logits))))
    slope[0] = chain(weight, select(logits > 0.0, outwards, -outwards) * gain)


cdef inline vector logistic_loss(vector logits, vector targets, parameter weight, parameter pos_weight) noexcept nogil:
    cdef vector loss, slope
    logistic_both(logits, targets, weight, pos_weight, 1.0, &loss, &slope)
    return loss


cdef inline vector logistic_slope(
    vector logits, vector targets, parameter weight, parameter pos_weight, parameter gain
) noexcept nogil:
    cdef vector loss, slope
    logistic_both(logits, targets, weight, pos_weight, gain, &loss, &slope)
    return slope
