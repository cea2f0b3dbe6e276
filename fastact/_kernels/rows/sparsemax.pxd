"""max(x - threshold, 0), with the threshold at which a row sums to 1.

The sum is convex and piecewise linear in the threshold, so Newton's method from below reaches it in a few passes, and
needs no sorting (Michelot, 1986).
"""

from fastact._kernels.math.elementary cimport keep_nan
from fastact._kernels.rows.interface cimport *
from fastact._kernels.rows.pipeline cimport *
from fastact._kernels.rows.softmax cimport OUTCOME, TOP, entry, find_top
from fastact._kernels.simd.vector cimport *


cdef enum:
    EXCESS, SUPPORT

cdef enum:
    # Each pass at least quarters the product of the excess and the support.
    MOST_PASSES = 64


cdef inline void sparsemax_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    cdef vector share = at_least((entry(line, i, count) - fact(line, TOP)) - fact(line, OUTCOME), 0.0)
    if stage == 0:
        find_top(line, i, count)
    elif stage == 1:
        add(line, EXCESS, share)
        add(line, SUPPORT, select(share > 0.0, 1.0, 0.0))
    else:
        put(line, i, count, unless_masked(line, i, count, share, 0.0))


cdef inline Plan sparsemax_plan() noexcept nogil:
    return Plan(0, 2, 0b11, False)


cdef inline void find_threshold(const Rows* rows, Py_ssize_t row, Notes* notes, int k) noexcept nogil:
    cdef real* threshold = &notes.facts[OUTCOME][k]
    cdef real support = 0, highest = -0.5 / rows.length
    cdef int _turn
    for _turn in range(MOST_PASSES):
        threshold[0] += (notes.sums[EXCESS][k] - 1) / notes.sums[SUPPORT][k]
        if threshold[0] != threshold[0] or notes.sums[SUPPORT][k] == support:
            return
        support, threshold[0] = notes.sums[SUPPORT][k], min(threshold[0], highest)
        run_alone(sparsemax_step, sparsemax_plan(), 1, rows, row, notes, k, NULL, NULL)


cdef inline void sparsemax_settle(int stage, const Rows* rows, Notes* notes, Py_ssize_t first,
                                  int count) noexcept nogil:
    cdef int k
    if stage == 0:
        store(notes.facts[TOP], load(notes.top))
        store(notes.facts[OUTCOME], -1.0)
    elif stage == 1:
        for k in range(count):
            find_threshold(rows, first + k, notes, k)


cdef inline void sparsemax_backward_step(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    """On the support, dy less its mean there."""
    cdef vector y = unless_masked(line, i, count, fetch(line, VALUES, i, count), 0.0)
    cdef vector dy = fetch(line, GRADIENT, i, count)
    if stage == 1:
        add(line, EXCESS, select(y <= 0.0, 0.0, keep_nan(y, dy)))
        add(line, SUPPORT, select(y > 0.0, 1.0, 0.0))
    else:
        put(line, i, count, select(y <= 0.0, 0.0, dy - fact(line, OUTCOME)))


cdef inline void sparsemax_backward_settle(int stage, const Rows* rows, Notes* notes, Py_ssize_t first,
                                           int count) noexcept nogil:
    if stage == 1:
        store(notes.facts[OUTCOME], load(notes.sums[EXCESS]) / load(notes.sums[SUPPORT]))
