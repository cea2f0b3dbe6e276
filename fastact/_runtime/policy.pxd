"""When to use threads: only on cores that are idle or merely spin, and only while they pay."""

from libc.stdio cimport FILE, fclose, fopen, fread, snprintf
from libc.stdlib cimport atol
from libc.string cimport strrchr
from libcpp.atomic cimport atomic


cdef extern from "teams.h" nogil:
    int available_cores()
    double wall_seconds()
    long thread_id()
    void* open_thread_list()
    const char* next_thread_name(void* threads)
    void close_thread_list(void* threads)

cdef enum:
    MAX_TEAM = 256

cdef struct Policy:
    long workers[2][MAX_TEAM]  # and guests
    long python_threads[MAX_TEAM]
    int python_count
    int cores
    int busy_threads
    bint is_python_busy
    double next_survey
    double credit  # seconds that threads have lately saved
    double serial_until
    atomic[double] last_job  # when it ended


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
        if thread in (policy.workers[0][i], policy.workers[1][i]):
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


cdef inline bint runs_other_python(Policy* policy) noexcept nogil:
    """Such a thread has real work, and so may the BLAS threads that serve it."""
    cdef long caller = thread_id(), thread
    for thread in policy.python_threads[:policy.python_count]:
        if thread != caller and is_running(thread):
            return True
    return False


cdef inline int free_cores(Policy* policy, double now) noexcept nogil:
    if now >= policy.next_survey:
        policy.cores = available_cores()
        policy.busy_threads = count_busy_threads(policy)
        policy.is_python_busy = policy.busy_threads > 0 and runs_other_python(policy)
        # Looking takes at most a hundredth of the time. Guests do no harm, so busy cores need it less often.
        policy.next_survey = now + min((1000 if policy.busy_threads else 100) * (wall_seconds() - now), 0.1)
    if policy.busy_threads > 0:
        return min(policy.cores - policy.busy_threads, <int>MAX_TEAM)
    return MAX_TEAM


cdef inline bint has_paused(Policy* policy, double now) noexcept nogil:
    """By now workers may be asleep, and a team waits for its slowest to wake."""
    return now - policy.last_job.load() > 5e-3


cdef inline void record(Policy* policy, double saved) noexcept nogil:
    """Catches what a survey cannot see, such as other processes. A net loss buys 40 times its length of rest."""
    policy.credit = min(policy.credit + saved, 0.01)
    if policy.credit < 0:
        policy.serial_until = wall_seconds() + min(-40 * policy.credit, 2.0)
        policy.credit = 0
