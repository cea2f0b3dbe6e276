"""When to use threads: only on cores that nothing else wants, and only while they pay."""

from libc.stdio cimport FILE, fclose, fopen, fread, snprintf
from libc.stdlib cimport atol
from libc.string cimport strrchr


cdef extern from "platform.h" nogil:
    int available_cores()
    double wall_seconds()
    long thread_id()
    void* open_thread_list()
    const char* next_thread_name(void* threads)
    void close_thread_list(void* threads)

cdef enum:
    MAX_TEAM = 256

cdef struct Policy:
    long workers[MAX_TEAM]
    int cores
    int busy_threads
    double next_survey
    double credit  # seconds that threads have lately saved
    double serial_until


cdef inline bint is_running(long thread) noexcept nogil:
    cdef char text[64]
    snprintf(text, sizeof(text), "/proc/self/task/%ld/stat", thread)
    cdef FILE* status = fopen(text, "re")
    if status == NULL:
        return False
    text[fread(text, 1, sizeof(text) - 3, status)] = 0
    fclose(status)
    cdef const char* end_of_name = strrchr(text, c")")
    return end_of_name != NULL and end_of_name[2] == c"R"


cdef inline bint is_worker(const Policy* policy, long thread) noexcept nogil:
    cdef int i
    for i in range(1, MAX_TEAM):
        if policy.workers[i] == thread:
            return True
    return False


cdef inline int count_busy_threads(const Policy* policy) noexcept nogil:
    """Other threads of this process that are on a core now, such as BLAS's, spinning after a matmul."""
    cdef void* threads = open_thread_list()
    cdef long caller = thread_id(), thread
    cdef const char* name
    cdef int busy = 0
    if threads == NULL:
        return 0
    while busy < policy.cores - 1:
        name = next_thread_name(threads)
        if name == NULL:
            break
        thread = atol(name)
        if thread != 0 and thread != caller and not is_worker(policy, thread):
            busy += is_running(thread)
    close_thread_list(threads)
    return busy


cdef inline int largest_team(Policy* policy) noexcept nogil:
    cdef double now = wall_seconds()
    if now < policy.serial_until:
        return 1
    if now >= policy.next_survey:
        policy.cores = available_cores()
        policy.busy_threads = count_busy_threads(policy)
        # Looking takes at most a hundredth of the time.
        policy.next_survey = now + min(100 * (wall_seconds() - now), 0.1)
    if policy.busy_threads > 0:
        return min(policy.cores - policy.busy_threads, <int>MAX_TEAM)
    return MAX_TEAM


cdef inline void record(Policy* policy, double saved) noexcept nogil:
    """Catches what a survey cannot see, such as other processes. A net loss buys 40 times its length of rest."""
    policy.credit = min(policy.credit + saved, 0.01)
    if policy.credit < 0:
        policy.serial_until = wall_seconds() + min(-40 * policy.credit, 2.0)
        policy.credit = 0
