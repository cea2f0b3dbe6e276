"""The softmax family on tiles. Pass 0 finds each line's top, pass 1 its sum, and pass 2 writes the result."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY

from fastact._kernels.math.elementary cimport chain
from fastact._kernels.math.softmax cimport *
from fastact._kernels.simd.storage cimport is_native
from fastact._kernels.simd.vector cimport *
from fastact._kernels.tiles.interface cimport *
from fastact._kernels.tiles.visits cimport *


cdef struct State:
    vector top
    Sum total
    # The top entries' count, or their gradient. Kept apart, so that the rest is not lost beside them.
    Sum apart
    vector outcome


cdef inline vector entry(const Tile* tile, int group, Py_ssize_t step, int count) noexcept nogil:
    return counted(tile, group, step, count, fetch(&tile.values, group, step, count), -INFINITY)


cdef inline vector below_top(const Tile* tile, vector x, vector top) noexcept nogil:
    cdef vector inverse_temperature = tile.inverse_temperature
    if tile.inverse_temperature == 1.0:
        return x - top
    return scaled_gap(x, top, inverse_temperature)


cdef inline bint keeps_terms(const Tile* tile) noexcept nogil:
    """Whether the output can hold the exponentials between passes without rounding them."""
    return is_native(tile.out.storage) and tile.steps > 1


cdef inline bint is_softmax(const Tile* tile) noexcept nogil:
    return tile.reduction == SOFTMAX or tile.reduction == SHARES


cdef inline void find_top(const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared) noexcept nogil:
    cdef State* state = <State*>shared
    cdef vector top = -INFINITY
    cdef Py_ssize_t step
    if begin > 0:
        top = state.top
    for step in range(begin, end):
        top = at_least(top, entry(tile, group, step, lanes_in(tile, group, step)))
        prefetch_again(tile, &tile.values, group, step)
    state.top = top


cdef inline void accumulate(Sum* total, Sum part, Py_ssize_t begin) noexcept nogil:
    if begin > 0:
        part = merged(total[0], part)
    total[0] = part


cdef inline void sum_terms(const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared) noexcept nogil:
    cdef State* state = <State*>shared
    cdef vector top = state.top, term
    cdef Sum total = empty_sum()
    cdef Py_ssize_t step
    cdef int count
    for step in range(begin, end):
        count = lanes_in(tile, group, step)
        term = term_of(below_top(tile, entry(tile, group, step, count), top), False)
        total = plus(total, term)
        prefetch_next(tile, &tile.values, group, step)
        if keeps_terms(tile):
            prefetch_next(tile, &tile.out, group, step)
            put(tile, group, step, count, term)
    accumulate(&state.total, total, begin)


cdef inline void sum_lesser_terms(
    const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared
) noexcept nogil:
    cdef State* state = <State*>shared
    cdef vector top = state.top, shift = state.top, x
    cdef Sum total = empty_sum(), ties = empty_sum()
    cdef Py_ssize_t step
    if tile.reduction == LOGSUMEXP:
        shift = logsumexp_shift(top)
    for step in range(begin, end):
        x = entry(tile, group, step, lanes_in(tile, group, step))
        total = plus(total, select(x == top, 0.0, term_of(below_top(tile, x, shift), True)))
        prefetch_next(tile, &tile.values, group, step)
        if tile.reduction == LOG_SOFTMAX and not tile.is_large and tile.steps > 1:
            prefetch_next(tile, &tile.out, group, step)
        ties.high = select(x == top, ties.high + 1.0, ties.high)
    accumulate(&state.total, total, begin)
    accumulate(&state.apart, ties, begin)


cdef inline void sum_shares(const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared) noexcept nogil:
    cdef Sum total = empty_sum()
    cdef vector term
    cdef Py_ssize_t step
    cdef int count
    for step in range(begin, end):
        count = lanes_in(tile, group, step)
        term = chain(fetch(&tile.values, group, step, count), fetch(&tile.gradient, group, step, count))
        prefetch_again(tile, &tile.values, group, step)
        prefetch_next(tile, &tile.gradient, group, step)
        total = plus(total, counted(tile, group, step, count, term, 0.0))
    accumulate(&(<State*>shared).total, total, begin)


cdef inline void sum_gradient(
    const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared
) noexcept nogil:
    cdef State* state = <State*>shared
    cdef Sum total = empty_sum(), apart = empty_sum()
    cdef vector y, dy, dominant
    cdef Py_ssize_t step
    cdef int count
    for step in range(begin, end):
        count = lanes_in(tile, group, step)
        y = entry(tile, group, step, count)
        dy = counted_gradient(y, fetch(&tile.gradient, group, step, count))
        prefetch_again(tile, &tile.values, group, step)
        prefetch_next(tile, &tile.gradient, group, step)
        dominant = select(is_dominant(y), dy, 0.0)
        apart.high = apart.high + dominant
        total = plus(total, dy - dominant)
    accumulate(&state.total, total, begin)
    accumulate(&state.apart, apart, begin)


cdef inline void write_softmax(
    const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared
) noexcept nogil:
    cdef State* state = <State*>shared
    cdef vector inverse = state.outcome, term
    cdef Py_ssize_t step
    cdef int count
    for step in range(begin, end):
        count = lanes_in(tile, group, step)
        if keeps_terms(tile):
            term = fetch(&tile.out, group, step, count)
        elif tile.steps == 1:
            term = state.total.high  # A sum of one term is that term.
        else:
            term = term_of(below_top(tile, entry(tile, group, step, count), state.top), False)
        if tile.is_large or not keeps_terms(tile):
            prefetch_next(tile, &tile.out, group, step)
        put(tile, group, step, count, unless_masked(tile, group, step, count, term * inverse, 0.0))


cdef inline void write_log_softmax(
    const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared
) noexcept nogil:
    cdef State* state = <State*>shared
    cdef vector top = state.top, result
    cdef vector log_sum = state.outcome + (top - top)  # NaN for the whole line if the top is infinite
    cdef Py_ssize_t step
    cdef int count
    for step in range(begin, end):
        count = lanes_in(tile, group, step)
        result = below_top(tile, fetch(&tile.values, group, step, count), top) - log_sum
        prefetch_again(tile, &tile.values, group, step)
        if tile.is_large or tile.steps == 1:
            prefetch_next(tile, &tile.out, group, step)
        put(tile, group, step, count, unless_masked(tile, group, step, count, result, -INFINITY))


cdef inline void write_gradient(
    const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* shared
) noexcept nogil:
    cdef State* state = <State*>shared
    cdef vector rest = state.outcome, dominant = state.apart.high, inverse_temperature = tile.inverse_temperature
    cdef vector y, dy, dx
    cdef Py_ssize_t step
    cdef int count
    for step in range(begin, end):
        count = lanes_in(tile, group, step)
        y = fetch(&tile.values, group, step, count)
        dy = fetch(&tile.gradient, group, step, count)
        prefetch_next(tile, &tile.values, group, step)
        prefetch_again(tile, &tile.gradient, group, step)
        prefetch_next(tile, &tile.out, group, step)
        if tile.reduction == SOFTMAX_BACKWARD:
            dx = softmax_gradient(y, dy, rest)
        else:
            dx = log_softmax_gradient(y, dy, dominant, rest)
        if tile.inverse_temperature != 1.0:
            dx = dx * inverse_temperature
        put(tile, group, step, count, unless_masked(tile, group, step, count, dx, 0.0))


cdef inline bint is_backward(const Tile* tile) noexcept nogil:
    return tile.reduction == SOFTMAX_BACKWARD or tile.reduction == LOG_SOFTMAX_BACKWARD


cdef void sweep(const Tile* tile, int number, void* states) noexcept nogil:
    cdef State* state
    cdef int group
    if is_backward(tile):
        if number == 1 and tile.reduction == SOFTMAX_BACKWARD:
            visit_all(tile, sum_shares, states)
        elif number == 1:
            visit_all(tile, sum_gradient, states)
        elif number == 2:
            visit_all(tile, write_gradient, states)
    elif number == 0:
        visit_all(tile, find_top, states)
    elif is_softmax(tile):
        if number == 1:
            visit_all(tile, sum_terms, states)
        else:
            visit_all(tile, write_softmax, states)
    elif number == 1:
        visit_all(tile, sum_lesser_terms, states)
    elif tile.reduction == LOG_SOFTMAX:
        visit_all(tile, write_log_softmax, states)
    else:
        for group in range(tile.groups):
            state = <State*>in_group(states, group)
            put_per_line(tile, group, 0, state.top + state.outcome)


cdef inline void merge_top(void* state, const void* other) noexcept nogil:
    (<State*>state).top = at_least((<State*>state).top, (<const State*>other).top)


cdef inline void merge_total(void* state, const void* other) noexcept nogil:
    (<State*>state).total = merged((<State*>state).total, (<const State*>other).total)


cdef inline void merge_total_and_apart(void* state, const void* other) noexcept nogil:
    merge_total(state, other)
    (<State*>state).apart = merged((<State*>state).apart, (<const State*>other).apart)


cdef inline void take_logs(const Tile* tile, State* first) noexcept nogil:
    """One value for each line is packed into as few vectors as will hold them, as a logarithm is dear."""
    cdef const Folding* plan = <const Folding*>tile.folding
    cdef real ties[(MAX_GROUPS + 1) * LANES]
    cdef real tops[(MAX_GROUPS + 1) * LANES]
    cdef real sums[(MAX_GROUPS + 1) * LANES]
    cdef int groups = tile.groups, lines = tile.count // tile.span, group, i
    cdef State* state
    for group in range(groups):
        state = <State*>in_group(first, group)
        store(tops + group * lines, permute(state.top, load(plan.compact)))
        store(ties + group * lines, permute(state.apart.high, load(plan.compact)))
        store(sums + group * lines, permute(state.outcome, load(plan.compact)))
    store(tops + groups * lines, 1.0)
    store(ties + groups * lines, 1.0)
    store(sums + groups * lines, 1.0)
    for i from 0 <= i < groups * lines by LANES:
        store(sums + i, log_of_terms(load(ties + i), load(sums + i), load(tops + i), tile.reduction == LOGSUMEXP))
    for group in range(groups):
        (<State*>in_group(first, group)).outcome = permute(load(sums + group * lines), load(plan.line))


cdef inline void settle_sums(const Tile* tile, State* first) noexcept nogil:
    """Leaves in `outcome` what the last pass needs: the sum, its inverse or its logarithm."""
    cdef State* state
    cdef int groups = tile.groups, group
    for group in range(groups):
        state = <State*>in_group(first, group)
        state.outcome = state.total.high + state.total.low
    fold_lines(tile, &first.outcome, True)
    if is_softmax(tile):
        for group in range(groups):
            state = <State*>in_group(first, group)
            state.outcome = inverse_of_total(state.outcome)
    elif tile.reduction != SOFTMAX_BACKWARD:
        fold_lines(tile, &first.apart.high, True)
        if not is_backward(tile):
            take_logs(tile, first)


cdef void combine(const Tile* tile, int number, void* states, int segments) noexcept nogil:
    cdef vector* top
    cdef int group
    if number == 1:
        if is_softmax(tile) or tile.reduction == SOFTMAX_BACKWARD:
            merge_segments(tile, merge_total, states, segments)
        else:
            merge_segments(tile, merge_total_and_apart, states, segments)
        settle_sums(tile, <State*>states)
    elif not is_backward(tile):
        merge_segments(tile, merge_top, states, segments)
        fold_lines(tile, &(<State*>states).top, False)
        for group in range(tile.groups if tile.reduction == SHARES else 0):
            top = in_group(&(<State*>states).top, group)
            top[0] = top_for_shares(top[0])
    share_with_segments(tile, states, segments)


cdef ReductionKernels kernels = ReductionKernels(LANES, sizeof(State), sizeof(Folding), plan_lines, sweep, combine)
KERNELS = PyCapsule_New(&kernels, NULL, NULL)
# Name: its number, its inputs, how many values it gives for each line (0 is one for each entry), and its row kernel.
REDUCTIONS = {
    "softmax": (SOFTMAX, 1, 0, "softmax"),
    "log_softmax": (LOG_SOFTMAX, 1, 0, "log_softmax"),
    "shares": (SHARES, 1, 0, "softmax"),
    "logsumexp": (LOGSUMEXP, 1, 1, "logsumexp"),
    "softmax_backward": (SOFTMAX_BACKWARD, 2, 0, "softmax_backward"),
    "log_softmax_backward": (LOG_SOFTMAX_BACKWARD, 2, 0, "log_softmax_backward"),
}
