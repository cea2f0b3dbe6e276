ctypedef void (*Task)(const void* job, Py_ssize_t begin, Py_ssize_t end) noexcept nogil
# `done` counts the part's items before `begin`.
ctypedef void (*PartTask)(
    const void* job, Py_ssize_t part, Py_ssize_t done, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil

cdef enum:
    # A call looks for Ctrl-C after about this many elements' worth of work.
    STRETCH_ELEMENTS = 1 << 24

cdef int parallel_for(Task task, const void* job, Py_ssize_t count, Py_ssize_t grain, double elements) except -1
cdef int parallel_parts(
    PartTask task, const void* job, Py_ssize_t count, Py_ssize_t parts, Py_ssize_t grain, double item_elements
) except -1
