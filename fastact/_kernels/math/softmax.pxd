"""The mathematics of the softmax family, for rows and tiles alike."""

from libc.math cimport INFINITY, M_LN2, M_LOG2E

from fastact._kernels.math.coefficients cimport exp_remainder, ln2_high, ln2_low
from fastact._kernels.math.elementary cimport *
from fastact._kernels.simd.vector cimport *


cdef inline vector scaled_gap(vector x, vector top, vector inverse_temperature) noexcept nogil:
    """(x - top) / temperature. Halving first keeps the difference finite."""
    return fms(x, 0.5, top * 0.5) * (inverse_temperature + inverse_temperature)


cdef inline vector lift() noexcept nogil:
    """Terms are 2**lift() too large. None is then subnormal, so a subnormal result is rounded only once."""
    return by_precision(88.0, 512.0)


cdef inline vector lowered(vector terms) noexcept nogil:
    return terms * by_precision(2.0**-88, 2.0**-512)


cdef inline vector term_of(vector gap, bint is_fine) noexcept nogil:
    """exp(gap), lifted, for a gap of at most 1."""
    # The longest line of terms this small adds up to nothing. Here the power of two is exactly 0, so that a masked
    # entry causes no underflow later, which some CPUs are slow at.
    gap = at_least(gap, by_precision(-149.0, -1064.0))
    cdef vector shifted = fma(gap, M_LOG2E, biased_shifter() + lift())
    cdef vector k = shifted - (biased_shifter() + lift())
    # With a fused product, one constant for ln(2) costs far less than the rounding of x - top.
    cdef vector r = fnma(k, M_LN2, gap)
    if is_fine or not FUSED:
        r = fnma(k, ln2_low(), fnma(k, ln2_high(), gap))
    return fma(fma(exp_remainder(r), r, 1.0), r, 1.0) * as_exponent(shifted)


cdef inline vector top_for_shares(vector top) noexcept nogil:
    """Shares are the softmax, except that a line of -inf gives zeros: they are the gradient of logsumexp."""
    return select(top == -INFINITY, 0.0, top)


cdef inline vector inverse_of_total(vector total) noexcept nogil:
    """A sum without a term of 1 comes from a line of -inf."""
    return select(total < 1.0, 0.0, 1.0 / total)


cdef inline vector logsumexp_shift(vector top) noexcept nogil:
    """What to subtract before exp. A logsumexp near 0 would show the rounding of x - top, so it takes a
    small top out afterwards."""
    return select(magnitude(top) < 1.0, 0.0, top)


cdef inline vector log_of_terms(vector ties, vector lesser, vector top, bint is_logsumexp) noexcept nogil:
    """From the count of the top entries and the sum of the others' terms, which would be lost beside them."""
    if is_logsumexp:
        lesser = exp_times(lesser, select(magnitude(top) < 1.0, -top, 0.0))
    return log_of_sum(ties, lowered(lesser))


cdef inline vector softmax_gradient(vector y, vector dy, vector total) noexcept nogil:
    """`total` is the sum of chain(y, dy)."""
    return chain(y, dy - total)


cdef inline mask is_dominant(vector log_share) noexcept nogil:
    """Whether `split_exp` gives exp(log_share) as 1 + q. That holds for at most one entry of a line."""
    return magnitude(log_share) < 0.34


cdef inline vector counted_gradient(vector y, vector dy) noexcept nogil:
    return select(y == -INFINITY, 0.0, dy)


cdef inline vector log_softmax_gradient(vector y, vector dy, vector dominant, vector rest) noexcept nogil:
    """dy - exp(y) sum(dy), from the dominant entry's dy and the sum of the rest. For that entry, its own dy and the
    1 in exp(y) cancel exactly."""
    cdef Exponential share = split_exp(clip(y, vanishing(), -vanishing()))
    cdef vector factor = select(is_dominant(y), share.q, scale(share.q + 1.0, share.k))
    return counted_gradient(y, fnma(factor, rest + dominant, select(is_dominant(y), (dy - dominant) - rest, dy)))
