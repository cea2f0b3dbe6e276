"""Softmax cross-entropy: each row's loss as RESULT, and its gradient times GAIN as OUT. WEIGHT has one for each class.

A confident row keeps its digits, since the top entries are summed apart, as in log_softmax.
"""

from fastact._kernels.math.elementary cimport chain
from fastact._kernels.math.softmax cimport lowered, term_of
from fastact._kernels.rows.interface cimport *
from fastact._kernels.rows.pipeline cimport *
from fastact._kernels.rows.softmax cimport APART, OUTCOME, TOP, TOTAL, add_lesser, entry, find_top, log_of_row
from fastact._kernels.simd.vector cimport *


# Sums after TOTAL and APART, of each class's part in the loss: at the top, elsewhere, and times its gap.
cdef enum:
    TOP_PARTS = 2
    OTHER_PARTS, GAPS

# Facts after TOP and OUTCOME, which is the inverse of the total.
cdef enum:
    ROW_GAIN = 2
    LABELLED  # for a hard loss: the labelled class's logit, and then its gradient
cdef enum:
    PARTS_ELSEWHERE = 3  # for a soft one
    PARTS_AT_TOP, TIES, LESSER, SMOOTHING


cdef inline double weight_of(const Rows* rows, Py_ssize_t label) noexcept nogil:
    return 0 if label < 0 else 1 if rows.data[WEIGHT] == NULL else (<real*>rows.data[WEIGHT])[label]


cdef inline Py_ssize_t label_of(const Rows* rows, Py_ssize_t row) noexcept nogil:
    return <Py_ssize_t>number_or(rows, LABEL, row, 0)


cdef inline vector settle_total(Notes* notes) noexcept nogil:
    """Returns its logarithm. An infinite top makes the whole row NaN."""
    cdef vector spoilt = load(notes.top) - load(notes.top)
    cdef vector total = load(notes.sums[APART]) + lowered(load(notes.sums[TOTAL]))
    store(notes.facts[OUTCOME], lowered(1.0 / total) + spoilt)
    return log_of_row(notes, False) + spoilt


cdef inline void clear_unwanted(const Rows* rows, const Notes* notes, Py_ssize_t first, int count) noexcept nogil:
    """A row that is ignored gets 0, even if it holds NaN."""
    cdef int k
    for k in range(count):
        if unlikely(notes.facts[ROW_GAIN][k] == 0):
            fill_from(rows, first + k, 0, 0.0)


cdef inline void hard_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef vector x = entry(line, i, count), term
    if stage == 0:
        find_top(line, i, count)
    elif stage == 1:
        term = term_of(x - fact(line, TOP), False)
        add_lesser(line, x, term)
        keep_term(line, i, count, term)
    else:
        put(line, i, count, line.term * fact(line, OUTCOME) * fact(line, ROW_GAIN))


cdef inline void hard_settle(int stage, const Rows* rows, Notes* notes, Py_ssize_t first, int count) noexcept nogil:
    """For one class a row."""
    cdef vector gap, others, ties
    cdef real losses[LANES]
    cdef double weight
    cdef int k
    if stage == 0:
        store(notes.facts[TOP], load(notes.top))
        for k in range(count):
            notes.facts[LABELLED][k] = (<real*>row_of(rows, VALUES, first + k))[max(label_of(rows, first + k), 0)]
    elif stage == 1:
        gap, ties = load(notes.facts[LABELLED]) - load(notes.top), load(notes.sums[APART])
        store(losses, settle_total(notes) - gap)
        others = load(notes.sums[TOTAL]) - select(gap == 0.0, 0.0, term_of(gap, False))
        others = others + select(gap == 0.0, ties - 1.0, ties) / lowered(1.0)
        store(notes.facts[LABELLED], -others * load(notes.facts[OUTCOME]))
        for k in range(count):
            weight = weight_of(rows, label_of(rows, first + k))
            notes.facts[ROW_GAIN][k] = weight * number_or(rows, GAIN, first + k, 1) if weight != 0 else 0
            if rows.data[RESULT] != NULL:
                number_of(rows, RESULT, first + k)[0] = weight * losses[k] if weight != 0 else 0
    elif stage == 2:
        for k in range(count):
            (<real*>row_of(rows, OUT, first + k))[max(label_of(rows, first + k), 0)] = (
                notes.facts[LABELLED][k] * notes.facts[ROW_GAIN][k])
        clear_unwanted(rows, notes, first, count)


cdef inline vector part_of(const Line* line, Py_ssize_t i, int count) noexcept nogil:
    """A class's weight times its smoothed target, which is in GRADIENT or else follows from the label."""
    cdef vector target, place, smoothing = fact(line, SMOOTHING), share = 1.0 / <double>line.rows.length
    if has(line, GRADIENT):
        target = fetch(line, GRADIENT, i, count)
    else:
        place = number_of(line.rows, LABEL, line.row)[0] - i
        target = select(lane_numbers() == place, 1.0, 0.0)
    target = fma(target, 1.0 - smoothing, smoothing * share)
    if has(line, WEIGHT):
        target = target * fetch(line, WEIGHT, i, count)
    return counted(line, i, count, target, 0.0)


cdef inline void soft_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef vector x = entry(line, i, count), top = fact(line, TOP), part = part_of(line, i, count), at_top
    cdef vector term = term_of(x - top, False)
    if stage == 0:
        find_top(line, i, count)
    elif stage == 1:
        add_lesser(line, x, term)
        add(line, TOP_PARTS, select(x == top, part, 0.0))
        add(line, OTHER_PARTS, select(x == top, 0.0, part))
        add(line, GAPS, chain(part, top - x))
    else:
        # share * parts - part. At the top, the entry's own part cancels exactly.
        at_top = fnma(part, fact(line, TIES), fact(line, PARTS_AT_TOP)) + fact(line, PARTS_ELSEWHERE)
        at_top = fnma(part, fact(line, LESSER), at_top) * (term * fact(line, OUTCOME))
        term = fms(term * fact(line, OUTCOME), fact(line, PARTS_AT_TOP) + fact(line, PARTS_ELSEWHERE), part)
        put(line, i, count, select(x == top, at_top, term) * fact(line, ROW_GAIN))


cdef inline void soft_settle(int stage, const Rows* rows, Notes* notes, Py_ssize_t first, int count) noexcept nogil:
    """For probabilities, or smoothed labels. The option is the smoothing."""
    cdef vector top_parts = load(notes.sums[TOP_PARTS]), other_parts = load(notes.sums[OTHER_PARTS])
    cdef vector smoothing = rows.option
    cdef int k
    if stage == 0:
        store(notes.facts[TOP], load(notes.top))
        store(notes.facts[SMOOTHING], smoothing)
    elif stage == 1:
        put_numbers(rows, RESULT, first, count,
                    fma(settle_total(notes), top_parts + other_parts, load(notes.sums[GAPS])))
        store(notes.facts[PARTS_AT_TOP], top_parts)
        store(notes.facts[PARTS_ELSEWHERE], other_parts)
        store(notes.facts[TIES], load(notes.sums[APART]))
        store(notes.facts[LESSER], lowered(load(notes.sums[TOTAL])))
        for k in range(count):
            notes.facts[ROW_GAIN][k] = 0 if label_of(rows, first + k) < 0 else number_or(rows, GAIN, first + k, 1)
            if label_of(rows, first + k) < 0 and rows.data[RESULT] != NULL:
                number_of(rows, RESULT, first + k)[0] = 0
    elif stage == 2:
        clear_unwanted(rows, notes, first, count)
