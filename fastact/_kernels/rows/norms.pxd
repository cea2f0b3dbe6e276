"""Layer and RMS normalisation. The option is eps.

Stage 1 sums a row and its squares. If its mean is not small beside its spread, it is measured again about that mean
(the corrected two-pass algorithm of Chan, Golub and LeVeque); and if its squares still overflow, vanish or cancel, in
other units.
"""

from libc.math cimport fabs, frexp, isfinite, ldexp, sqrt as scalar_sqrt

from fastact._kernels.rows.interface cimport *
from fastact._kernels.rows.pipeline cimport *
from fastact._kernels.simd.vector cimport *


# Sums, of the deviation d and of g = dy * weight.
cdef enum:
    SQUARES, PRODUCTS, DEVIATIONS, GRADIENTS

# Facts. A score is ((x * UNIT - CENTER) - DRIFT) * INVERSE.
cdef enum:
    UNIT, CENTER, DRIFT, INVERSE, MEAN_GRADIENT, MEAN_PRODUCT, EPSILON

cdef enum:
    PLAIN_ROWS = 16  # added plainly to the totals


cdef inline Plan norm_plan(bint centers, bint is_backward) noexcept nogil:
    cdef int sums = 1 << SQUARES | is_backward << PRODUCTS | centers << DEVIATIONS
    return Plan(1, 2, sums | (centers and is_backward) << GRADIENTS, False)


cdef inline void add_to_total(const Line* line, int operand, Py_ssize_t i, int count, vector term) noexcept nogil:
    if has(line, operand):
        write_at(row_of(line.rows, operand, line.row), i, count, fetch(line, operand, i, count) + term)


cdef inline void norm_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef bint centers = takes_sum(line.plan, 1, DEVIATIONS), is_backward = takes_sum(line.plan, 1, PRODUCTS)
    cdef vector x = fetch(line, VALUES, i, count), weight = 1.0, dy = 0.0, score
    cdef vector deviation = x
    if stage == 2 or line.plan.last_stage == 1:  # The first measure has the unit 1 and the centre 0.
        deviation = within(count, fms(x, fact(line, UNIT), fact(line, CENTER)), 0.0)
    if likely(has(line, WEIGHT)) and (is_backward or stage == 2):
        weight = fetch(line, WEIGHT, i, count)
    if is_backward:
        dy = fetch(line, GRADIENT, i, count)
    if stage == 1:
        add_product(line, SQUARES, deviation, deviation)
        add(line, DEVIATIONS, deviation)
        if is_backward:
            add_product(line, PRODUCTS, dy * weight, deviation)
            add(line, GRADIENTS, dy * weight)
    else:
        if centers:
            deviation = deviation - fact(line, DRIFT)
        score = deviation * fact(line, INVERSE)
        if is_backward:
            add_to_total(line, WEIGHT_TOTAL, i, count, dy * score)
            if centers:
                add_to_total(line, BIAS_TOTAL, i, count, dy)
            dy = fnma(score, fact(line, MEAN_PRODUCT), fms(dy, weight, fact(line, MEAN_GRADIENT)))
            if likely(has(line, OUT)):
                put(line, i, count, dy * fact(line, INVERSE) * fact(line, UNIT))
        elif centers and likely(has(line, BIAS)):
            put(line, i, count, fma(score, weight, fetch(line, BIAS, i, count)))
        else:
            put(line, i, count, score * weight)


cdef inline void measure(const Rows* rows, Py_ssize_t row, Notes* notes, int k) noexcept nogil:
    run_alone(norm_step, Plan(1, 1, notes.plan.sums, False), 1, rows, row, notes, k, NULL, NULL)


cdef inline bint is_sound(const Notes* notes, int k, real inverse_length) noexcept nogil:
    cdef real drift = notes.sums[DEVIATIONS][k] * inverse_length
    cdef real mean_square = notes.sums[SQUARES][k] * inverse_length + notes.facts[EPSILON][k]
    return 5 * drift * drift <= mean_square and (1e-30 < mean_square < 1e30 if SINGLE else 1e-290 < mean_square < 1e290)


cdef inline void measure_carefully(const Rows* rows, Py_ssize_t row, Notes* notes, int k) noexcept nogil:
    """In a unit near its largest entry, and about a centre that is corrected twice. A constant row keeps its unit,
    since eps alone counts there."""
    cdef const real* x = <real*>row_of(rows, VALUES, row)
    cdef double largest = scalar_sqrt(rows.option), unit
    cdef bint centers = takes_sum(notes.plan, 1, DEVIATIONS), is_constant = centers
    cdef int exponent = 0, turn, reach = 126 if SINGLE else 1022
    cdef Py_ssize_t i
    for i in range(rows.length):
        largest, is_constant = max(largest, <double>fabs(x[i])), is_constant and x[i] == x[0]
    if isfinite(largest) and not is_constant:
        frexp(largest, &exponent)
    unit = ldexp(1.0, max(-reach, min(-exponent, reach)))
    notes.facts[UNIT][k], notes.facts[EPSILON][k] = unit, rows.option * unit * unit
    notes.facts[CENTER][k] = x[0] * unit if centers else 0
    for turn in range(3 if centers else 1):
        if turn > 0:
            notes.facts[CENTER][k] += notes.sums[DEVIATIONS][k] / rows.length
        measure(rows, row, notes, k)


cdef inline vector mean_of(const Rows* rows, const Notes* notes, int which, bint is_summed) noexcept nogil:
    cdef vector length = <double>rows.length
    if is_summed:
        return load(notes.sums[which]) / length
    return 0.0


cdef inline void carry_total(const Rows* rows, int operand) noexcept nogil:
    cdef char* parts = rows.data[operand]
    cdef Py_ssize_t i, length = rows.length
    cdef vector carried, part
    cdef int count
    for i from 0 <= i < (0 if parts == NULL else length) by LANES:
        count = min(length - i, <Py_ssize_t>LANES)
        carried, part = read_at(parts, length + i, count), read_at(parts, i, count)
        carry(&carried, &part)
        write_at(parts, length + i, count, carried)
        write_at(parts, i, count, part)


cdef inline void norm_settle(int stage, const Rows* rows, Notes* notes, Py_ssize_t first, int count) noexcept nogil:
    cdef bint centers = takes_sum(notes.plan, 1, DEVIATIONS), is_backward = takes_sum(notes.plan, 1, PRODUCTS)
    cdef vector drift, variance, inverse, mean_gradient, epsilon = rows.option
    cdef real inverse_length = 1.0 / rows.length
    cdef int k
    if stage == OPENING:
        store(notes.facts[UNIT], 1.0)
        store(notes.facts[CENTER], 0.0)
        store(notes.facts[EPSILON], epsilon)
    elif stage == 1:
        for k in range(count):
            if unlikely(not is_sound(notes, k, inverse_length)):
                notes.facts[CENTER][k] = notes.sums[DEVIATIONS][k] * inverse_length
                measure(rows, first + k, notes, k)
                if not is_sound(notes, k, inverse_length):
                    measure_carefully(rows, first + k, notes, k)
        drift = mean_of(rows, notes, DEVIATIONS, centers)
        variance = at_least(fnma(drift, drift, mean_of(rows, notes, SQUARES, True)), 0.0) + load(notes.facts[EPSILON])
        inverse = 1.0 / sqrt(variance)
        store(notes.facts[DRIFT], drift)
        store(notes.facts[INVERSE], inverse)
        if is_backward:
            mean_gradient = mean_of(rows, notes, GRADIENTS, centers)
            store(notes.facts[MEAN_GRADIENT], mean_gradient)
            store(notes.facts[MEAN_PRODUCT],
                  fnma(drift, mean_gradient, mean_of(rows, notes, PRODUCTS, True)) * inverse)
    elif is_backward and (rows.summed + first) // PLAIN_ROWS != (rows.summed + first + count) // PLAIN_ROWS:
        carry_total(rows, WEIGHT_TOTAL)
        carry_total(rows, BIAS_TOTAL)
