"""The row kernels, each a use of the pipeline, and their descriptions."""

from cpython.pycapsule cimport PyCapsule_New

from fastact._kernels.rows cimport losses, norms, softmax, sparsemax
from fastact._kernels.rows.interface cimport OUT, RowLoop, Rows
from fastact._kernels.rows.pipeline cimport TERMS, Plan, Settle, Step, run_pipeline


cdef inline void run_family(const Rows* rows, Step step, Settle settle, int first, int last, int sums) noexcept nogil:
    if softmax.is_plain(rows):
        run_pipeline(rows, step, settle, Plan(first, last, sums, True))
    else:
        run_pipeline(rows, step, settle, Plan(first, last, sums, False))


cdef void run_softmax(const Rows* rows) noexcept nogil:
    run_family(rows, softmax.softmax_step, softmax.softmax_settle, 0, 2, 0b1 | TERMS)


cdef void run_log_softmax(const Rows* rows) noexcept nogil:
    run_family(rows, softmax.log_softmax_step, softmax.log_softmax_settle, 0, 2, 0b11)


cdef void run_logsumexp(const Rows* rows) noexcept nogil:
    run_family(rows, softmax.logsumexp_step, softmax.logsumexp_settle, 0, 1, 0b11)


cdef void run_softmax_backward(const Rows* rows) noexcept nogil:
    run_family(rows, softmax.softmax_backward_step, softmax.backward_settle, 1, 2, 0b1)


cdef void run_log_softmax_backward(const Rows* rows) noexcept nogil:
    run_family(rows, softmax.log_softmax_backward_step, softmax.backward_settle, 1, 2, 0b11)


cdef void run_weighted(const Rows* rows) noexcept nogil:
    run_pipeline(rows, softmax.weighted_step, softmax.weighted_settle,
                 Plan(0, 1 + (rows.data[OUT] != NULL), 0b111, False))


cdef void run_sparsemax(const Rows* rows) noexcept nogil:
    run_pipeline(rows, sparsemax.sparsemax_step, sparsemax.sparsemax_settle, sparsemax.sparsemax_plan())


cdef void run_sparsemax_backward(const Rows* rows) noexcept nogil:
    run_pipeline(rows, sparsemax.sparsemax_backward_step, sparsemax.sparsemax_backward_settle,
                 Plan(1, 2, 0b11, False))


cdef void run_hard_loss(const Rows* rows) noexcept nogil:
    if rows.data[OUT] == NULL:
        run_pipeline(rows, losses.hard_step, losses.hard_settle, Plan(0, 1, 0b11, True))
    else:
        run_pipeline(rows, losses.hard_step, losses.hard_settle, Plan(0, 2, 0b11 | TERMS, True))


cdef void run_soft_loss(const Rows* rows) noexcept nogil:
    run_pipeline(rows, losses.soft_step, losses.soft_settle,
                 Plan(0, 1 + (rows.data[OUT] != NULL), 0b11111, False))


cdef inline void run_norm(const Rows* rows, bint centers, bint is_backward) noexcept nogil:
    run_pipeline(rows, norms.norm_step, norms.norm_settle, norms.norm_plan(centers, is_backward))


cdef void run_layer_norm(const Rows* rows) noexcept nogil:
    run_norm(rows, True, False)


cdef void run_layer_norm_backward(const Rows* rows) noexcept nogil:
    run_norm(rows, True, True)


cdef void run_rms_norm(const Rows* rows) noexcept nogil:
    run_norm(rows, False, False)


cdef void run_rms_norm_backward(const Rows* rows) noexcept nogil:
    run_norm(rows, False, True)


cdef RowLoop loops[14]
KERNELS = PyCapsule_New(loops, NULL, NULL)
# Name: its number, the operands that it takes besides the values, and its results.
ROWS = {}


cdef int publish(str name, RowLoop loop, str operands, str results) except -1:
    cdef int index = len(ROWS)
    loops[index], ROWS[name] = loop, (index, operands, results)
    return 0


publish("softmax", run_softmax, "bias where temperature visible", "out")
publish("log_softmax", run_log_softmax, "bias where temperature visible", "out")
publish("logsumexp", run_logsumexp, "where", "result")
publish("softmax_backward", run_softmax_backward, "gradient where temperature visible", "out")
publish("log_softmax_backward", run_log_softmax_backward, "gradient where temperature visible", "out")
publish("weighted_logsumexp", run_weighted, "weight where gain", "out result sign")
publish("sparsemax", run_sparsemax, "where", "out")
publish("sparsemax_backward", run_sparsemax_backward, "gradient where", "out")
publish("hard_loss", run_hard_loss, "weight label gain", "out result")
publish("soft_loss", run_soft_loss, "gradient weight label gain", "out result")
publish("layer_norm", run_layer_norm, "weight bias", "out")
publish("layer_norm_backward", run_layer_norm_backward, "gradient weight", "out weight_total bias_total")
publish("rms_norm", run_rms_norm, "weight", "out")
publish("rms_norm_backward", run_rms_norm_backward, "gradient weight", "out weight_total")
