"""Shares a range of work among threads: OpenMP's, or on Windows the system's, or on Linux guests."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libcpp.atomic cimport atomic

from fastact._runtime.policy cimport *

import threading

from fastact._runtime.limits import cpu_quota


cdef extern from "teams.h" nogil:
    const bint HAS_THREADS
    int thread_limit()
    double thread_seconds()
    void run_on_team(void (*work)(void*, int) noexcept nogil, void* team, int size)
    int last_team_size
    int startable_threads(int count)
    void dismiss_workers()

cdef extern from "guests.h" nogil:
    const bint HAS_GUESTS
    int seat_guests(int wanted)
    void run_with_guests(void (*work)(void*, int) noexcept nogil, void* team, int size)
    void dismiss_guests()

cdef extern from "<cfenv>" nogil:
    ctypedef struct fenv_t:
        pass
    int fegetenv(fenv_t* environment)
    int fesetenv(const fenv_t* environment)

cdef enum:
    FEWEST_WITHOUT_GIL = 2048
    FEWEST_ELEMENTS = 12000  # below this, not even worth timing
    PLENTY_OF_ELEMENTS = 400000  # above this, even a copy gains
    CHUNKS_PER_THREAD = 12

cdef double SHORTEST_SECONDS = 6e-6, SECONDS_FOR_A_GUEST = 1.5e-4, QUICKEST_ELEMENT = 2e-10

cdef struct Team:
    Task task
    const void* job
    Py_ssize_t begin, end, chunk, chunks
    int size
    bint has_guests
    fenv_t environment
    double caller_seconds
    Py_ssize_t caller_work

# Takes the items from `first` up to `last` of every part.
cdef struct Round:
    PartTask task
    const void* job
    Py_ssize_t count, parts, first, last

cdef int initial_limit = thread_limit()
cdef atomic[int] requested  # 0 follows the environment
cdef atomic[int] quota
cdef atomic[int] forbidden
cdef atomic[int] forced
cdef atomic[long] teams
cdef atomic[double] next_listing
quota.store(cpu_quota())

# One team works at a time; `occupied` guards the rest. Each counter has a cache line of its own.
cdef atomic[int] occupied
cdef atomic[Py_ssize_t] next_chunk[MAX_TEAM][16]
cdef Policy policy
policy.credit, policy.cores = 0.002, available_cores()


cdef int wanted_threads(int cores) noexcept nogil:
    # threadpoolctl's limit shows only here, in the calling thread.
    cdef int limit = thread_limit(), chosen = requested.load()
    if not HAS_THREADS or forbidden.load():
        return 1
    if chosen == 0:
        return max(1, min(limit, cores, quota.load()))
    return min(chosen, limit) if limit != initial_limit else chosen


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
    global last_team_size
    with nogil:
        dismiss_workers()
        if not occupied.exchange(True):
            dismiss_guests()
            occupied.store(False)
    last_team_size = 1


def force_teams(bint always, bint of_guests=False) -> None:
    """For tests: start a team for every job that can be shared, whether or not it pays."""
    forced.store(always * (1 + of_guests))


def count_teams() -> int:
    """For tests: how many teams have run."""
    return teams.load()


def record_saving(double seconds) -> float:
    """For tests: tells the policy what a team saved, and returns how long teams will now rest."""
    record(&policy, seconds)
    return max(policy.serial_until - wall_seconds(), 0.0)


cdef void work(void* shared, int member) noexcept nogil:
    """Takes its own share first, which keeps data in the same core's cache, then helps the others."""
    cdef Team* team = <Team*>shared
    cdef int turn, owner
    cdef Py_ssize_t chunk, begin, end, done = 0
    cdef double start = 0
    cdef fenv_t own
    if member == 0:
        start = thread_seconds()
    else:
        policy.workers[team.has_guests][member] = thread_id()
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
    if team.has_guests:
        run_with_guests(work, team, team.size)
    else:
        run_on_team(work, team, team.size)
    teams.fetch_add(1)
    if team.caller_work > 0:
        serial = team.caller_seconds * count / team.caller_work
    record(&policy, serial - (wall_seconds() - start))


cdef int start_workers(int size) noexcept nogil:
    """The size of the team that they make."""
    global last_team_size
    if size > last_team_size:
        last_team_size += startable_threads(size - last_team_size)
        if last_team_size < size:
            record(&policy, -0.02)  # Rest before trying again.
        return last_team_size
    if size > 1:
        last_team_size = size
    return size


cdef void choose_team(Team* team, double seconds) noexcept nogil:
    """Workers spin after a job, so they suit free cores and jobs in quick succession. Guests suit any long job."""
    cdef double now = wall_seconds()
    cdef int free = free_cores(&policy, now), wanted = wanted_threads(policy.cores)
    if forced.load():
        team.has_guests, free = HAS_GUESTS and forced.load() == 2, wanted
    elif now < policy.serial_until:
        return
    else:
        team.has_guests = HAS_GUESTS and not policy.is_python_busy and (free == 1 or has_paused(&policy, now))
    if not team.has_guests:
        team.size = start_workers(min(free, wanted))
    elif seconds >= 2 * SECONDS_FOR_A_GUEST and wanted > 1:
        team.size = 1 + seat_guests(<int>min(<double>wanted, seconds / SECONDS_FOR_A_GUEST) - 1)


cdef void share(
    Task task, const void* job, Py_ssize_t begin, Py_ssize_t end, Py_ssize_t grain, double elements
) noexcept nogil:
    cdef Team team
    cdef double start, seconds = INFINITY if forced.load() else elements * QUICKEST_ELEMENT
    if (elements < FEWEST_ELEMENTS and not forced.load()) or end - begin <= grain or wanted_threads(MAX_TEAM) == 1:
        task(job, begin, end)
        return
    team.task, team.job, team.begin, team.end, team.size = task, job, begin, end, 1
    if elements < PLENTY_OF_ELEMENTS and not forced.load():
        # The first piece tells whether the rest is worth a team.
        start = wall_seconds()
        team.begin += max(1, (end - begin) // (32 * grain)) * grain
        task(job, begin, team.begin)
        seconds = (wall_seconds() - start) * (end - team.begin) / (team.begin - begin)
    if seconds >= SHORTEST_SECONDS and not occupied.exchange(True):
        choose_team(&team, seconds)
        if team.size > 1:
            run_team(&team, grain)
        occupied.store(False)
    if team.size == 1:
        task(job, team.begin, end)
    if seconds >= SHORTEST_SECONDS:
        policy.last_job.store(wall_seconds())


cdef int list_python_threads() except -1:
    """For surveys, which run without the GIL."""
    cdef double now = wall_seconds()
    if now < next_listing.load():
        return 0
    cdef list ids = [thread.native_id or 0 for thread in threading.enumerate()[:MAX_TEAM]]
    cdef int i
    next_listing.store(now + 0.05)
    if not occupied.exchange(True):
        policy.python_count = len(ids)
        for i in range(len(ids)):
            policy.python_threads[i] = ids[i]
        occupied.store(False)
    return 0


cdef int parallel_for(Task task, const void* job, Py_ssize_t count, Py_ssize_t grain, double elements) except -1:
    """Calls `task` on pieces that cover 0 to `count` and begin at multiples of `grain`, without the GIL."""
    cdef Py_ssize_t begin = 0, stretch = count, end
    if elements < FEWEST_WITHOUT_GIL:
        task(job, 0, count)
        return 0
    if HAS_GUESTS and elements >= FEWEST_ELEMENTS:
        list_python_threads()
    if elements > STRETCH_ELEMENTS:
        stretch = max(1, <Py_ssize_t>(<double>count / grain * STRETCH_ELEMENTS / elements))
        stretch *= grain * wanted_threads(available_cores())
    while begin < count:
        end = min(begin + stretch, count)
        with nogil:
            share(task, job, begin, end, grain, elements * (end - begin) / count)
        PyErr_CheckSignals()
        begin = end
    return 0


cdef void run_round(const void* shared, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    cdef const Round* now = <const Round*>shared
    cdef Py_ssize_t part, start, stop
    for part in range(begin, end):
        start, stop = now.count * part // now.parts, now.count * (part + 1) // now.parts
        if start + now.first < stop:
            now.task(now.job, part, now.first, start + now.first, min(start + now.last, stop))


cdef int parallel_parts(
    PartTask task, const void* job, Py_ssize_t count, Py_ssize_t parts, Py_ssize_t grain, double item_elements
) except -1:
    """For sums that must not depend on the threads: cuts 0 to `count` into equal parts, and runs each in order.

    It goes in rounds, since a whole part could take too long to wait for Ctrl-C.
    """
    cdef Round now = Round(task, job, count, parts, 0, 0)
    cdef Py_ssize_t longest = (count + parts - 1) // parts
    cdef Py_ssize_t step = min(longest, grain * <Py_ssize_t>(1 + STRETCH_ELEMENTS / (item_elements * grain)))
    while now.last < longest:
        now.first, now.last = now.last, now.last + step
        parallel_for(run_round, &now, parts, 1, item_elements * step * parts)
    return 0
