"""Statistics of each line, skipping NaN, in double precision.

Pass 0 finds the extent, the count and a rough mean. Pass 1 sums deviations from that mean, in units
of the extent so that their squares neither overflow nor vanish, and corrects it (the corrected
two-pass algorithm of Chan, Golub and LeVeque). Pass 2 writes planes: low, high, count, mean, standard
deviation, and what the mean lost in rounding.

A total skips nothing, and needs only the last two passes.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, NAN

from fastact._kernels.math.elementary cimport clip
from fastact._kernels.simd.vector cimport *
from fastact._kernels.tiles.interface cimport *
from fastact._kernels.tiles.visits cimport *

# No sum of 2**48 values overflows after this.
cdef double SHRINK = 2.0 ** -48


cdef struct State:
    vector depth  # minus the lowest value, so that both ends are maxima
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
    return scale(1.0, -exponent(clip(at_least(state.high, state.depth), 1e-300, 1e300)))


cdef inline void merge_extent(void* shared, const void* other) noexcept nogil:
    cdef State* state = <State*>shared
    cdef const State* part = <const State*>other
    state.depth = at_least(state.depth, part.depth)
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
        low, high, count, total = -state.depth, state.high, state.count, state.center
    for step in range(begin, end):
        x = entry(tile, group, step)
        prefetch_next(tile, &tile.values, group, step)
        low = select(x < low, x, low)
        high = select(x > high, x, high)
        if tile.reduction == MOMENTS:
            count = select(x == x, count + 1.0, count)
            total = select(x == x, fma(x, shrink, total), total)
    state.depth, state.high, state.count, state.center = -low, high, count, total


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


cdef inline void sum_entries(
    const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared
) noexcept nogil:
    """`drift` is the plain sum, which an infinity does not turn into NaN."""
    cdef State* state = <State*>shared
    cdef Sum part = empty_sum()
    cdef Py_ssize_t step
    cdef int count
    for step in range(begin, end):
        count = lanes_in(tile, group, step)
        part.high = part.high + counted(tile, group, step, count, fetch(&tile.values, group, step, count), 0.0)
        prefetch_next(tile, &tile.values, group, step)
    if begin > 0:
        state.drift, state.squares = state.drift + part.high, merged(state.squares, part)
    else:
        state.drift, state.squares = part.high, part


cdef inline void settle_extent(const Tile* tile, State* first) noexcept nogil:
    cdef vector shrink = SHRINK
    cdef State* state
    cdef int group
    fold_lines(tile, &first.depth, False)
    fold_lines(tile, &first.high, False)
    if tile.reduction == MOMENTS:
        fold_lines(tile, &first.count, True)
        fold_lines(tile, &first.center, True)
        for group in range(tile.groups):
            state = <State*>in_group(first, group)
            state.center = clip(state.center / state.count / shrink, -state.depth, state.high)


cdef inline void write_statistics(const Tile* tile, int group, const State* state) noexcept nogil:
    cdef vector shift, variance, mean, total = state.squares.high + state.squares.low
    if tile.reduction == TOTAL:
        put_per_line(tile, group, 0, select(total == total, total, state.drift))
        return
    put_per_line(tile, group, 0, -state.depth)
    put_per_line(tile, group, 1, state.high)
    if tile.reduction == MOMENTS:
        shift = state.drift / state.count
        variance = at_least(fnma(shift, shift, total / state.count), 0.0)
        put_per_line(tile, group, 2, state.count)
        shift = shift / unit_of(state)
        mean = state.center + shift
        put_per_line(tile, group, 3, mean)
        put_per_line(tile, group, 4, sqrt(variance) / unit_of(state))
        put_per_line(tile, group, 5, (state.center - mean) + shift)


cdef void sweep(const Tile* tile, int number, void* states) noexcept nogil:
    cdef int group
    if tile.reduction == TOTAL and number < 2:
        if number == 1:
            visit_all(tile, sum_entries, states)
    elif number == 0:
        visit_all(tile, find_extent, states)
    elif number == 2:
        for group in range(tile.groups):
            write_statistics(tile, group, <State*>in_group(states, group))
    elif tile.reduction == MOMENTS:
        visit_all(tile, sum_deviations, states)


cdef void combine(const Tile* tile, int number, void* states, int segments) noexcept nogil:
    if number == 0 and tile.reduction != TOTAL:
        merge_segments(tile, merge_extent, states, segments)
        settle_extent(tile, <State*>states)
        share_with_segments(tile, states, segments)
    elif number == 1 and tile.reduction != EXTENT:
        merge_segments(tile, merge_deviations, states, segments)
        fold_lines(tile, &(<State*>states).drift, True)
        fold_lines(tile, &(<State*>states).squares.high, True)
        fold_lines(tile, &(<State*>states).squares.low, True)


cdef ReductionKernels kernels = ReductionKernels(LANES, sizeof(State), sizeof(Folding), plan_lines, sweep, combine)
KERNELS = PyCapsule_New(&kernels, NULL, NULL)
REDUCTIONS = {"extent": (EXTENT, 1, 2), "moments": (MOMENTS, 1, 6), "total": (TOTAL, 1, 1)}
