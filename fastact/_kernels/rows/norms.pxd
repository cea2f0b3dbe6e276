"""Layer and RMS normalisation. The option is eps.

Stage 0 finds a rough mean, and stage 1 sums the deviations from it and their squares (the corrected two-pass algorithm
of Chan, Golub and LeVeque). The rare row whose squares overflow, vanish or cancel is measured again, in other units.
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
    return Plan(0 if centers else 1, 2, False, sums | (centers and is_backward) << GRADIENTS, False)


cdef inline void add_to_total(const Line* line, int operand, Py_ssize_t i, int count, vector term) noexcept nogil:
    if has(line, operand):
        write_at(row_of(line.rows, operand, line.row), i, count, fetch(line, operand, i, count) + term)


cdef inline void norm_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef bint centers = line.plan.first_stage == 0, is_backward = takes_sum(line.plan, 1, PRODUCTS)
    cdef vector x = fetch(line, VALUES, i, count), weight = 1.0, dy = 0.0, score
    cdef vector deviation = x * fact(line, UNIT)
    if centers:
        deviation = fms(x, fact(line, UNIT), fact(line, CENTER))
    if likely(has(line, WEIGHT)) and (is_backward or stage == 2):
        weight = fetch(line, WEIGHT, i, count)
    if is_backward:
        dy = fetch(line, GRADIENT, i, count)
    if stage == 0:
        add(line, 0, x)
    elif stage == 1:
        if centers:
            deviation = within(count, deviation, 0.0)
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


cdef inline void measure_again(const Rows* rows, Py_ssize_t row, Notes* notes, int k) noexcept nogil:
    """In a unit near its largest entry, and about a centre that is corrected twice. A constant row keeps its unit,
    since eps alone counts there."""
    cdef const real* x = <real*>row_of(rows, VALUES, row)
    cdef double largest = scalar_sqrt(rows.option), unit
    cdef bint centers = notes.plan.first_stage == 0, is_constant = centers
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
        sum_again(norm_step, notes.plan, rows, row, notes, k)


cdef inline vector mean_of(const Rows* rows, const Notes* notes, int which, bint is_summed) noexcept nogil:
    cdef vector length = <double>rows.length
    if is_summed:
        return load(notes.sums[which]) / length
    return 0.0


cdef inline vector variance_of(const Rows* rows, const Notes* notes, vector drift) noexcept nogil:
    """With eps."""
    return at_least(fnma(drift, drift, mean_of(rows, notes, SQUARES, True)), 0.0) + load(notes.facts[EPSILON])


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
    cdef bint centers = notes.plan.first_stage == 0, is_backward = takes_sum(notes.plan, 1, PRODUCTS)
    cdef vector drift, variance, inverse, mean_gradient, epsilon = rows.option, health
    cdef real healths[LANES]
    cdef bint was_measured_again = False
    cdef int k
    if stage == OPENING:
        store(notes.facts[UNIT], 1.0)
        store(notes.facts[EPSILON], epsilon)
    elif stage == 0:
        store(notes.facts[CENTER], mean_of(rows, notes, 0, True))
    elif stage == 1:
        drift = mean_of(rows, notes, DEVIATIONS, centers)
        variance = variance_of(rows, notes, drift)
        health = select(variance > at_least(drift * drift * 4.0, by_precision(1e-30, 1e-290)), variance, 0.0)
        store(healths, select(health < by_precision(1e30, 1e290), health, 0.0))
        for k in range(count):
            if unlikely(healths[k] == 0):
                measure_again(rows, first + k, notes, k)
                was_measured_again = True
        if was_measured_again:
            drift = mean_of(rows, notes, DEVIATIONS, centers)
            variance = variance_of(rows, notes, drift)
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
