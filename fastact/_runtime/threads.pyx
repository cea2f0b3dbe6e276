"""Shares a range of work among OpenMP threads."""

from cython.parallel cimport parallel
from libcpp.atomic cimport atomic

from fastact._runtime.policy cimport MAX_TEAM, Policy, available_cores, largest_team, record, thread_id, wall_seconds


cdef extern from "platform.h" nogil:
    const bint HAS_OPENMP
    int omp_get_max_threads()
    int omp_get_thread_num()
    double thread_seconds()
    void dismiss_workers()

cdef extern from "<cfenv>" nogil:
    ctypedef struct fenv_t:
        pass
    int fegetenv(fenv_t* environment)
    int fesetenv(const fenv_t* environment)

cdef enum:
    FEWEST_ELEMENTS = 12000  # below this, not even worth timing
    PLENTY_OF_ELEMENTS = 400000  # above this, even a copy gains
    CHUNKS_PER_THREAD = 12

cdef double SHORTEST_SECONDS = 6e-6

cdef struct Team:
    Task task
    const void* job
    Py_ssize_t begin, end, chunk, chunks
    int size
    fenv_t environment
    double caller_seconds
    Py_ssize_t caller_work

cdef int initial_limit = omp_get_max_threads()
cdef atomic[int] requested  # 0 follows the environment
cdef atomic[int] quota
cdef atomic[int] forbidden

# One team works at a time; `occupied` guards the rest. Each counter has a cache line of its own.
cdef atomic[int] occupied
cdef atomic[Py_ssize_t] next_chunk[MAX_TEAM][16]
cdef Policy policy
policy.credit = 0.002


cdef int wanted_threads(int cores) noexcept nogil:
    # threadpoolctl's limit shows only here, in the calling thread.
    cdef int limit = omp_get_max_threads(), chosen = requested.load()
    if not HAS_OPENMP or forbidden.load():
        return 1
    if chosen == 0:
        return max(1, min(limit, cores, quota.load()))
    return min(chosen, limit) if limit < initial_limit else chosen


def get_count() -> int:
    return wanted_threads(available_cores())


def set_count(int count) -> None:
    requested.store(count)


def set_quota(int cores) -> None:
    quota.store(cores)


def forbid() -> None:
    forbidden.store(True)


def before_fork() -> None:
    """Ends the caller's idle workers, for which another OpenMP library in the child would wait in vain."""
    with nogil:
        dismiss_workers()


cdef void work(Team* team) noexcept nogil:
    """Takes its own share first, which keeps data in the same core's cache, then helps the others."""
    cdef int member = omp_get_thread_num(), turn, owner
    cdef Py_ssize_t chunk, begin, end, done = 0
    cdef double start = 0
    cdef fenv_t own
    if member == 0:
        start = thread_seconds()
    else:
        policy.workers[member] = thread_id()
        fegetenv(&own)
        fesetenv(&team.environment)  # Flush-to-zero is set per thread.
    for turn in range(team.size):
        owner = (member + turn) % team.size
        while True:
            chunk = next_chunk[owner][0].fetch_add(1)
            if chunk >= team.chunks * (owner + 1) // team.size:
                break
            begin = team.begin + chunk * team.chunk
            end = min(begin + team.chunk, team.end)
            team.task(team.job, begin, end)
            done += end - begin
    if member == 0:
        team.caller_seconds, team.caller_work = thread_seconds() - start, done
    else:
        fesetenv(&own)


cdef void run_team(Team* team, Py_ssize_t grain) noexcept nogil:
    cdef Py_ssize_t count = team.end - team.begin
    cdef double start = wall_seconds(), serial = 0
    cdef int member
    team.chunk = max(1, count // (grain * team.size * CHUNKS_PER_THREAD)) * grain
    team.chunks = (count + team.chunk - 1) // team.chunk
    for member in range(team.size):
        next_chunk[member][0].store(team.chunks * member // team.size)
    fegetenv(&team.environment)
    with parallel(num_threads=team.size):
        work(team)
    if team.caller_work > 0:
        serial = team.caller_seconds * count / team.caller_work
    record(&policy, serial - (wall_seconds() - start))


cdef void parallel_for(Task task, const void* job, Py_ssize_t count, Py_ssize_t grain, double elements) noexcept nogil:
    """Calls `task` on pieces that cover 0 to `count` and begin at multiples of `grain`."""
    cdef Team team
    cdef double start
    if elements < FEWEST_ELEMENTS or count <= grain or wanted_threads(MAX_TEAM) == 1:
        task(job, 0, count)
        return
    team.task, team.job, team.begin, team.end, team.size = task, job, 0, count, 1
    if elements < PLENTY_OF_ELEMENTS:
        # The first piece tells whether the rest is worth a team.
        start = wall_seconds()
        task(job, 0, grain)
        team.begin = grain
        if (wall_seconds() - start) * (count - grain) < SHORTEST_SECONDS * grain:
            task(job, grain, count)
            return
    if not occupied.exchange(True):
        team.size = largest_team(&policy)
        team.size = min(team.size, wanted_threads(policy.cores))
        if team.size > 1:
            run_team(&team, grain)
        occupied.store(False)
    if team.size == 1:
        task(job, team.begin, count)
