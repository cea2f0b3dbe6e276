"""Statistics of each line, skipping NaN, in double precision.

Pass 0 finds the extent, the count and a rough mean. Pass 1 sums deviations from that mean, in units
of the extent so that their squares neither overflow nor vanish, and corrects it (the corrected
two-pass algorithm of Chan, Golub and LeVeque). Pass 2 writes planes: low, high, count, mean, standard
deviation, and what the mean lost in rounding.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, NAN

from fastact._kernels.elementary cimport clip
from fastact._kernels.interface cimport *
from fastact._kernels.tiles cimport *
from fastact._kernels.vector cimport *

# No sum of 2**48 values overflows after this.
cdef double SHRINK = 2.0 ** -48


cdef struct State:
    vector low
    vector high
    vector count
    vector center  # a shrunken sum until pass 0 is settled
    vector drift
    Sum squares


cdef inline vector entry(const Tile* tile, int group, Py_ssize_t step) noexcept nogil:
    cdef int count = lanes_in(tile, group, step)
    return counted(tile, group, step, count, fetch(&tile.values, group, step, count), NAN)


cdef inline vector unit_of(const State* state) noexcept nogil:
    """A power of two that brings the line's largest magnitude near 1."""
    return scale(1.0, -exponent(clip(at_least(state.high, -state.low), 1e-300, 1e300)))


cdef inline void merge_extent(void* shared, const void* other) noexcept nogil:
    cdef State* state = <State*>shared
    cdef const State* part = <const State*>other
    state.low = at_most(state.low, part.low)
    state.high = at_least(state.high, part.high)
    state.count = state.count + part.count
    state.center = state.center + part.center


cdef inline void merge_deviations(void* shared, const void* other) noexcept nogil:
    cdef State* state = <State*>shared
    state.drift = state.drift + (<const State*>other).drift
    state.squares = merged(state.squares, (<const State*>other).squares)


cdef inline void find_extent(
    const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared
) noexcept nogil:
    cdef State* state = <State*>shared
    cdef vector low = INFINITY, high = -INFINITY, count = 0.0, total = 0.0, shrink = SHRINK, x
    cdef Py_ssize_t step
    if begin > 0:
        low, high, count, total = state.low, state.high, state.count, state.center
    for step in range(begin, end):
        x = entry(tile, group, step)
        prefetch_next(tile, &tile.values, group, step)
        low = select(x < low, x, low)
        high = select(x > high, x, high)
        if tile.reduction == MOMENTS:
            count = select(x == x, count + 1.0, count)
            total = select(x == x, fma(x, shrink, total), total)
    state.low, state.high, state.count, state.center = low, high, count, total


cdef inline void sum_deviations(
    const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared
) noexcept nogil:
    cdef State* state = <State*>shared
    cdef vector unit = unit_of(state), drift = 0.0, deviation
    cdef vector center = state.center * unit
    cdef Sum squares = empty_sum()
    cdef Py_ssize_t step
    for step in range(begin, end):
        deviation = fms(entry(tile, group, step), unit, center)
        deviation = select(deviation == deviation, deviation, 0.0)
        prefetch_again(tile, &tile.values, group, step)
        drift = drift + deviation
        squares = plus(squares, deviation * deviation)
    if begin > 0:
        drift = drift + state.drift
        squares = merged(state.squares, squares)
    state.drift, state.squares = drift, squares


cdef inline void settle_extent(const Tile* tile, void* shared) noexcept nogil:
    cdef State* state = <State*>shared
    cdef vector shrink = SHRINK
    state.low = -line_max(tile, -state.low)
    state.high = line_max(tile, state.high)
    state.count = line_sum(tile, state.count)
    state.center = clip(line_sum(tile, state.center) / state.count / shrink, state.low, state.high)


cdef inline void settle_deviations(const Tile* tile, void* shared) noexcept nogil:
    cdef State* state = <State*>shared
    state.drift = line_sum(tile, state.drift)
    state.squares.high = line_sum(tile, state.squares.high + state.squares.low)


cdef inline void write_statistics(const Tile* tile, int group, const State* state) noexcept nogil:
    cdef vector shift, variance, mean
    put_per_line(tile, group, 0, state.low)
    put_per_line(tile, group, 1, state.high)
    if tile.reduction == MOMENTS:
        shift = state.drift / state.count
        variance = at_least(fnma(shift, shift, state.squares.high / state.count), 0.0)
        put_per_line(tile, group, 2, state.count)
        shift = shift / unit_of(state)
        mean = state.center + shift
        put_per_line(tile, group, 3, mean)
        put_per_line(tile, group, 4, sqrt(variance) / unit_of(state))
        put_per_line(tile, group, 5, (state.center - mean) + shift)


cdef void sweep(const Tile* tile, int number, void* states) noexcept nogil:
    cdef int group
    if number == 0:
        visit_all(tile, find_extent, states)
    elif number == 2:
        for group in range(tile.groups):
            write_statistics(tile, group, <State*>(<char*>states + group * STATE_BYTES))
    elif tile.reduction == MOMENTS:
        visit_all(tile, sum_deviations, states)


cdef void combine(const Tile* tile, int number, void* states, int segments) noexcept nogil:
    if number == 0:
        combine_all(tile, merge_extent, settle_extent, states, segments)
    elif tile.reduction == MOMENTS:
        combine_all(tile, merge_deviations, settle_deviations, states, segments)


cdef void plan_folding(void* folding, int span, int pitch) noexcept nogil:
    plan_lines(<Folding*>folding, span, pitch)


cdef ReductionKernels kernels = ReductionKernels(LANES, plan_folding, sweep, combine)
KERNELS = PyCapsule_New(&kernels, NULL, NULL)
