"""Packs centres into panels, and shares the points of a radial function among threads.

Both functions return None for values that the kernels cannot square. No array is empty.
"""

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libcpp.atomic cimport atomic

from fastact._kernels.rbf.interface cimport *
from fastact._runtime.arrays cimport is_float, storage_of
from fastact._runtime.dispatch cimport active
from fastact._runtime.memory cimport new_array
from fastact._runtime.threads cimport parallel_for, parallel_parts

import numpy as np

from fastact._runtime.dispatch import PROFILES

cnp.import_array()

cdef enum:
    # The backward pass sums over a fixed number of parts, whatever the number of threads.
    MOST_PARTS = 8
    PART_POINTS = 128

cdef enum Outcome:
    DONE
    OUT_OF_RANGE
    OUT_OF_MEMORY

cdef struct Job:
    const RbfKernels* kernels
    Pairs pairs
    Py_ssize_t points, padded_centers, parts
    Gradients sums
    atomic[int]* outcome


cdef double* new_scratch(const Job* job) noexcept nogil:
    cdef void* scratch = malloc(BLOCK_POINTS * (job.pairs.dimensions + job.padded_centers) * sizeof(double))
    if scratch == NULL:
        job.outcome.store(OUT_OF_MEMORY)
    return <double*>scratch


cdef void run_forward(const void* shared, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    cdef const Job* job = <const Job*>shared
    cdef double* scratch = new_scratch(job)
    if scratch != NULL and not job.kernels.forward(&job.pairs, begin, end, scratch):
        job.outcome.store(OUT_OF_RANGE)
    free(scratch)


cdef void run_backward(
    const void* shared, Py_ssize_t part, Py_ssize_t done, Py_ssize_t begin, Py_ssize_t end
) noexcept nogil:
    cdef const Job* job = <const Job*>shared
    cdef double* scratch = new_scratch(job)
    cdef Gradients sums = job.sums
    if sums.panels != NULL:
        sums.panels += part * job.padded_centers * job.pairs.dimensions
    sums.spreads += part * job.padded_centers
    if scratch != NULL and not job.kernels.backward(&job.pairs, begin, end, scratch, &sums):
        job.outcome.store(OUT_OF_RANGE)
    free(scratch)


cdef inline cnp.ndarray contiguous(values, bint as_doubles):
    cdef cnp.ndarray array = values if cnp.PyArray_Check(values) else np.asarray(values)
    if as_doubles or not is_float(storage_of(array)):
        return cnp.PyArray_FROM_OTF(array, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST)
    return cnp.PyArray_GETCONTIGUOUS(array)


cdef bint pack(double* panels, const double* rows, Py_ssize_t count, Py_ssize_t d, const Job* job,
               double least) noexcept:
    """(count, d) as (panel, d, lane), padded with the last row. Tells whether the sizes are in range."""
    cdef Py_ssize_t lanes = job.kernels.lanes, first, lane, k
    cdef const double* row
    cdef bint beyond = False
    for first from 0 <= first < job.padded_centers by lanes:
        for lane in range(lanes):
            row = rows + min(first + lane, count - 1) * d
            for k in range(d):
                panels[first * d + k * lanes + lane] = row[k]
                beyond |= (fabs(row[k]) >= largest_coordinate()) | (fabs(row[k]) < least)
    return not beyond


cdef object describe(Job* job, str profile, cnp.ndarray points, centers, spreads, cnp.ndarray matrix):
    """Returns the memory that the job points into, or None for values out of range."""
    cdef cnp.ndarray rows = contiguous(centers, True), widths = contiguous(spreads, True)
    cdef Py_ssize_t d = points.shape[points.ndim - 1], count = cnp.PyArray_SIZE(rows) // d
    job.kernels, job.points = active.load().rbf, cnp.PyArray_SIZE(points) // d
    job.padded_centers = (count + job.kernels.lanes - 1) // job.kernels.lanes * job.kernels.lanes
    cdef cnp.npy_intp size = job.padded_centers * (d + 1) + 8
    cdef cnp.ndarray memory = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, False)
    cdef double* panels = <double*>((<uintptr_t>memory.data + 63) & -64)
    cdef double* spread_panels = panels + job.padded_centers * d
    job.pairs = Pairs(PROFILES[profile], d, count, panels, spread_panels, points.data, storage_of(points),
                      matrix.data, storage_of(matrix))
    if pack(panels, <double*>rows.data, count, d, job, 0):
        if pack(spread_panels, <double*>widths.data, cnp.PyArray_SIZE(widths), 1, job, 1 / largest_coordinate()):
            return memory
    return None


cdef bint run(Job* job, bint is_backward) except -1:
    cdef atomic[int] outcome
    cdef double each = job.padded_centers * (1 + job.pairs.dimensions / 8.0) * (3 if is_backward else 1)
    outcome.store(DONE)
    job.outcome = &outcome
    if is_backward:
        parallel_parts(run_backward, job, job.points, job.parts, BLOCK_POINTS, each)
    else:
        parallel_for(run_forward, job, job.points, BLOCK_POINTS, each * job.points)
    if outcome.load() == OUT_OF_MEMORY:
        raise MemoryError
    return outcome.load() == DONE


def forward(str profile, cnp.ndarray x, cnp.ndarray centers, spreads, cnp.dtype dtype):
    cdef cnp.npy_intp shape[cnp.NPY_MAXDIMS]
    cdef int axis
    cdef Job job
    for axis in range(x.ndim - 1):
        shape[axis] = x.shape[axis]
    shape[x.ndim - 1] = centers.shape[0]
    points, out = contiguous(x, False), new_array(x.ndim + centers.ndim - 2, shape, <cnp.npy_intp*>NULL, dtype)
    memory = describe(&job, profile, points, centers, spreads, out)
    return out if memory is not None and run(&job, False) else None


cdef inline cnp.ndarray zeros(int ndim, cnp.npy_intp* shape):
    return cnp.PyArray_ZEROS(ndim, shape, cnp.NPY_DOUBLE, False)


def backward(str profile, cnp.ndarray x, cnp.ndarray centers, spreads, dy, tuple wanted):
    cdef Job job
    points, upstream = contiguous(x, False), contiguous(dy, False)
    memory = describe(&job, profile, points, centers, spreads, upstream)
    if memory is None:
        return None
    cdef Py_ssize_t d = job.pairs.dimensions, lanes = job.kernels.lanes, part, center, k
    job.parts = min(max(job.points // PART_POINTS, 1), MOST_PARTS)
    cdef cnp.npy_intp size = job.parts * job.padded_centers * (d + 1), count = job.pairs.centers
    cdef cnp.ndarray for_points = zeros(x.ndim, x.shape) if wanted[0] else None
    cdef cnp.ndarray for_centers = zeros(centers.ndim, centers.shape) if wanted[1] else None
    cdef cnp.ndarray for_spreads = zeros(1, &count), parts = zeros(1, &size)
    job.sums = Gradients(NULL, NULL, <double*>parts.data + size // (d + 1) * d)
    if for_points is not None:
        job.sums.points = <double*>for_points.data
    if for_centers is not None:
        job.sums.panels = <double*>parts.data
    if not run(&job, True):
        return None
    cdef const double* panel
    for part in range(job.parts):
        for center in range(count):
            (<double*>for_spreads.data)[center] += job.sums.spreads[part * job.padded_centers + center]
            panel = <double*>parts.data + (part * job.padded_centers + center - center % lanes) * d + center % lanes
            for k in range(0 if for_centers is None else d):
                (<double*>for_centers.data)[center * d + k] += panel[k * lanes]
    return for_points, for_centers, for_spreads if wanted[2] else None
