"""Packs centres into panels, and shares the points of a radial function among threads."""

cimport numpy as cnp
from libc.stdlib cimport free, malloc
from libcpp.atomic cimport atomic

from fastact._kernels.interface cimport *
from fastact._runtime.arrays cimport storage_of
from fastact._runtime.dispatch cimport active_backend
from fastact._runtime.threads cimport parallel_for

import numpy as np

cnp.import_array()

PROFILES = {"gaussian": GAUSSIAN, "multiquadric": MULTIQUADRIC, "inverse_multiquadric": INVERSE_MULTIQUADRIC}

cdef enum:
    # The backward pass sums over a fixed number of parts, whatever the number of threads.
    MOST_PARTS = 8
    PART_POINTS = 128


cdef struct Job:
    const RadialKernels* kernels
    Pairs pairs
    Py_ssize_t points, padded_centers, parts
    Gradients sums
    atomic[int]* failed


cdef double* new_scratch(const Job* job) noexcept nogil:
    cdef void* scratch = malloc(RADIAL_ROWS * (job.pairs.dimensions + job.padded_centers) * sizeof(double))
    if scratch == NULL:
        job.failed.store(True)
    return <double*>scratch


cdef void run_forward(const void* shared, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    cdef const Job* job = <const Job*>shared
    cdef double* scratch = new_scratch(job)
    if scratch != NULL:
        job.kernels.forward(&job.pairs, begin, end, scratch)
    free(scratch)


cdef void run_backward(const void* shared, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    cdef const Job* job = <const Job*>shared
    cdef double* scratch = new_scratch(job)
    cdef Gradients sums = job.sums
    cdef Py_ssize_t part
    for part in range(begin, end if scratch != NULL else begin):
        sums.panels = job.sums.panels + part * job.padded_centers * job.pairs.dimensions
        sums.spreads = job.sums.spreads + part * job.padded_centers
        job.kernels.backward(&job.pairs, job.points * part // job.parts, job.points * (part + 1) // job.parts,
                             scratch, &sums)
    free(scratch)


cdef inline double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


cdef cnp.ndarray pack(rows, Py_ssize_t lanes):
    """(m, d) as (panel, d, lane), aligned to a cache line. The padding repeats the last row."""
    panels, d = (len(rows) + lanes - 1) // lanes, rows.shape[1]
    memory = np.empty(panels * d * lanes + 8)
    packed = memory[-<size_t>doubles(memory) % 64 // 8:][:panels * d * lanes].reshape(panels, d, lanes)
    packed.transpose(0, 2, 1)[...] = rows.take(np.arange(panels * lanes).reshape(panels, lanes), 0, mode="clip")
    return packed


cdef tuple describe(Job* job, str profile, cnp.ndarray points, centers, spreads, cnp.ndarray matrix):
    """Returns the arrays that the job points into."""
    job.kernels = active_backend().radial
    panels, spread_panels = pack(centers, job.kernels.lanes), pack(spreads[:, None], job.kernels.lanes)
    job.points, job.padded_centers = len(points), spread_panels.size
    job.pairs = Pairs(
        PROFILES[profile], points.shape[1], len(centers), doubles(panels), doubles(spread_panels),
        cnp.PyArray_BYTES(points), storage_of(points), cnp.PyArray_BYTES(matrix), storage_of(matrix))
    return panels, spread_panels


cdef int run(Job* job, bint is_backward) except -1:
    cdef atomic[int] failed
    cdef double work = <double>job.points * job.padded_centers * (1 + job.pairs.dimensions / 8.0)
    failed.store(False)
    job.failed = &failed
    with nogil:
        if is_backward:
            parallel_for(run_backward, job, job.parts, 1, 3 * work)
        else:
            parallel_for(run_forward, job, job.points, RADIAL_ROWS, work)
    if failed.load():
        raise MemoryError
    return 0


def forward(str profile, points, centers, spreads, out) -> None:
    """`points` (n, d) and `out` (n, m) are C-contiguous, and m is not 0."""
    cdef Job job
    _kept_alive = describe(&job, profile, points, centers, spreads, out)
    run(&job, False)


def backward(str profile, points, centers, spreads, dy) -> tuple:
    """The gradients of the points, the centres and the spreads, in float64."""
    cdef Job job
    panels, _spread_panels = describe(&job, profile, points, centers, spreads, dy)
    job.parts = min(max(job.points // PART_POINTS, 1), MOST_PARTS)
    for_points = np.empty(points.shape)
    for_panels, for_spreads = np.zeros((job.parts, *panels.shape)), np.zeros((job.parts, job.padded_centers))
    job.sums = Gradients(doubles(for_points), doubles(for_panels), doubles(for_spreads))
    run(&job, True)
    for_centers = for_panels.sum(0).transpose(0, 2, 1).reshape(job.padded_centers, job.pairs.dimensions)
    return for_points, for_centers[:len(centers)], for_spreads.sum(0)[:len(centers)]
