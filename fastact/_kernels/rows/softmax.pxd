"""The softmax family on rows. Stage 0 finds the top, stage 1 sums, and stage 2 writes."""

from libc.math cimport INFINITY, NAN

from fastact._kernels.math.elementary cimport *
from fastact._kernels.math.softmax cimport *
from fastact._kernels.rows.interface cimport *
from fastact._kernels.rows.pipeline cimport *
from fastact._kernels.simd.vector cimport *


# Sums. Those of the top entries, or of the dominant one, are kept apart, so that the rest is not lost beside them.
cdef enum:
    TOTAL, APART, SIZE_APART

# Facts. With a bias, 1 / temperature scales x before the bias is added; without, it scales the gap below the top.
cdef enum:
    TOP, OUTCOME, SECOND_OUTCOME, BEFORE_BIAS, AFTER_BIAS


cdef inline bint is_plain(const Rows* rows) noexcept nogil:
    return rows.data[BIAS] == NULL and rows.data[WHERE] == NULL and rows.data[TEMPERATURE] == NULL


cdef inline vector entry(const Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef vector x = fetch(line, VALUES, i, count)
    if has(line, BIAS):
        x = fma(x, fact(line, BEFORE_BIAS), fetch(line, BIAS, i, count))
    return counted(line, i, count, x, -INFINITY)


cdef inline vector below(const Line* line, vector x, vector top) noexcept nogil:
    if has(line, TEMPERATURE):
        return scaled_gap(x, top, fact(line, AFTER_BIAS))
    return x - top


cdef inline vector cooled(const Line* line, vector gradient) noexcept nogil:
    if has(line, TEMPERATURE):
        return gradient * fact(line, AFTER_BIAS)
    return gradient


cdef inline void find_top(Line* line, Py_ssize_t i, int count) noexcept nogil:
    line.top = at_least(line.top, entry(line, i, count))


cdef inline void add_lesser(Line* line, vector x, vector term) noexcept nogil:
    """Counts the top entries, and sums the terms of the others."""
    line.sums[TOTAL] = select(x == fact(line, TOP), line.sums[TOTAL], line.sums[TOTAL] + term)
    line.sums[APART] = select(x == fact(line, TOP), line.sums[APART] + 1.0, line.sums[APART])


cdef inline void settle_usual(int stage, const Rows* rows, Notes* notes, Py_ssize_t first, int count,
                              vector hidden) noexcept nogil:
    cdef int k
    if stage == OPENING and not is_plain(rows):
        for k in range(count):
            notes.facts[BEFORE_BIAS][k] = 1 / number_or(rows, TEMPERATURE, first + k, 1)
            notes.facts[AFTER_BIAS][k] = notes.facts[BEFORE_BIAS][k] if rows.data[BIAS] == NULL else 1
    elif stage == 0:
        store(notes.facts[TOP], load(notes.top))
    elif stage == 2 and rows.data[VISIBLE] != NULL:
        for k in range(count):
            fill_from(rows, first + k, <Py_ssize_t>number_of(rows, VISIBLE, first + k)[0], hidden)


cdef inline void softmax_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef vector term
    if stage == 0:
        find_top(line, i, count)
    elif stage == 1:
        term = term_of(below(line, entry(line, i, count), fact(line, TOP)), False)
        add(line, TOTAL, term)
        keep_term(line, i, count, term)
    else:
        put(line, i, count, unless_masked(line, i, count, line.term * fact(line, OUTCOME), 0.0))


cdef inline void softmax_settle(int stage, const Rows* rows, Notes* notes, Py_ssize_t first, int count) noexcept nogil:
    """The option asks for shares."""
    settle_usual(stage, rows, notes, first, count, 0.0)
    if stage == 0 and rows.option:
        store(notes.facts[TOP], top_for_shares(load(notes.top)))
    elif stage == 1:
        store(notes.facts[OUTCOME], inverse_of_total(load(notes.sums[TOTAL])))


cdef inline void log_softmax_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef vector x = entry(line, i, count)
    cdef vector gap = below(line, x, fact(line, TOP))
    if stage == 0:
        find_top(line, i, count)
    elif stage == 1:
        add_lesser(line, x, term_of(gap, False))
    else:
        put(line, i, count, unless_masked(line, i, count, gap - fact(line, OUTCOME), -INFINITY))


cdef inline vector log_of_row(const Notes* notes, bint is_logsumexp) noexcept nogil:
    return log_of_terms(load(notes.sums[APART]), load(notes.sums[TOTAL]), load(notes.top), is_logsumexp)


cdef inline void log_softmax_settle(int stage, const Rows* rows, Notes* notes, Py_ssize_t first,
                                    int count) noexcept nogil:
    settle_usual(stage, rows, notes, first, count, -INFINITY)
    if stage == 1:  # An infinite top makes the whole row NaN.
        store(notes.facts[OUTCOME], log_of_row(notes, False) + (load(notes.top) - load(notes.top)))


cdef inline void logsumexp_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef vector x = entry(line, i, count)
    if stage == 0:
        find_top(line, i, count)
    else:
        add_lesser(line, x, term_of(x - fact(line, OUTCOME), True))


cdef inline void logsumexp_settle(int stage, const Rows* rows, Notes* notes, Py_ssize_t first,
                                  int count) noexcept nogil:
    if stage == 0:
        store(notes.facts[TOP], load(notes.top))
        store(notes.facts[OUTCOME], logsumexp_shift(load(notes.top)))
    elif stage == 1:
        put_numbers(rows, RESULT, first, count, load(notes.top) + log_of_row(notes, True))


cdef inline void weighted_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    """log|sum(weight * exp(x))|. Stage 2 writes its slope by x or, with the option, by the weight."""
    cdef vector x = entry(line, i, count), top = fact(line, TOP)
    cdef vector weight = counted(line, i, count, fetch(line, WEIGHT, i, count), 0.0), slope
    if stage == 0:
        line.top = at_least(line.top, select(weight == 0.0, -INFINITY, x))
    elif stage == 1:
        add(line, TOTAL, select(x == top, 0.0, chain(weight, exp_times(1.0, x - top))))
        add(line, APART, select(x == top, weight, 0.0))
        add(line, SIZE_APART, select(x == top, magnitude(weight), 0.0))
    else:
        slope = chain(select(fact(line, SECOND_OUTCOME) == 0.0, weight, 1.0), exp_times(1.0, x - top))
        put(line, i, count, select(x == -INFINITY, 0.0, chain(slope, fact(line, OUTCOME))))


cdef inline void weighted_settle(int stage, const Rows* rows, Notes* notes, Py_ssize_t first, int count) noexcept nogil:
    cdef vector top = load(notes.top), apart = load(notes.sums[APART]), rest = load(notes.sums[TOTAL])
    cdef vector total, result
    cdef int k
    if stage == 0:
        store(notes.facts[TOP], top_for_shares(top))
    elif stage == 1:
        # Infinite terms of both signs have no sum.
        rest = select(top == INFINITY, select(magnitude(apart) < load(notes.sums[SIZE_APART]), NAN, rest), rest)
        total = apart + rest
        result = top + log_of_sum(flip_sign(apart, total), flip_sign(rest, total))
        if rows.data[SIGN] == NULL:
            result = select(total < 0.0, NAN, result)
        put_numbers(rows, RESULT, first, count, result)
        put_numbers(rows, SIGN, first, count, select(total > 0.0, 1.0, select(total < 0.0, -1.0, total)))
        store(notes.facts[OUTCOME], total)
        for k in range(count):
            notes.facts[OUTCOME][k] = number_or(rows, GAIN, first + k, 1) / notes.facts[OUTCOME][k]
            notes.facts[SECOND_OUTCOME][k] = rows.option


cdef inline void softmax_backward_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef vector y = unless_masked(line, i, count, fetch(line, VALUES, i, count), 0.0)
    cdef vector dy = fetch(line, GRADIENT, i, count)
    if stage == 1:
        add(line, TOTAL, chain(y, dy))
    else:
        put(line, i, count, cooled(line, softmax_gradient(y, dy, fact(line, OUTCOME))))


cdef inline void log_softmax_backward_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef vector y = unless_masked(line, i, count, fetch(line, VALUES, i, count), -INFINITY)
    cdef vector dy = fetch(line, GRADIENT, i, count), dominant = select(is_dominant(y), dy, 0.0)
    if stage == 1:
        add(line, APART, dominant)
        add(line, TOTAL, counted_gradient(y, dy) - dominant)
    else:
        dy = log_softmax_gradient(y, dy, fact(line, SECOND_OUTCOME), fact(line, OUTCOME))
        put(line, i, count, cooled(line, dy))


cdef inline void backward_settle(int stage, const Rows* rows, Notes* notes, Py_ssize_t first, int count) noexcept nogil:
    settle_usual(stage, rows, notes, first, count, 0.0)
    if stage == 1:
        store(notes.facts[OUTCOME], load(notes.sums[TOTAL]))
        store(notes.facts[SECOND_OUTCOME], load(notes.sums[APART]))
