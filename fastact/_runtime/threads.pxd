ctypedef void (*Task)(const void* job, Py_ssize_t begin, Py_ssize_t end) noexcept nogil

cdef void parallel_for(Task task, const void* job, Py_ssize_t count, Py_ssize_t grain, double elements) noexcept nogil
