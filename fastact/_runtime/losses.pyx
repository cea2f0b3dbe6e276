"""What a loss does with one number for each row: reading the labels, and adding up."""

cimport numpy as cnp
from libc.math cimport NAN

from fastact._runtime.arrays cimport count_of
from fastact._runtime.elementwise cimport rounded

cnp.import_array()


cdef double pairwise_sum(const double* terms, Py_ssize_t count) noexcept:
    cdef double total = 0
    cdef Py_ssize_t i
    if count > 8:
        return pairwise_sum(terms, count // 2) + pairwise_sum(terms + count // 2, count - count // 2)
    for i in range(count):
        total += terms[i]
    return total


def read_labels(cnp.ndarray labels, Py_ssize_t classes, ignored, cnp.ndarray weights):
    cdef int flags = cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_FORCECAST
    cdef cnp.ndarray result = cnp.PyArray_FROM_OTF(labels, cnp.NPY_DOUBLE, flags | cnp.NPY_ARRAY_ENSURECOPY)
    cdef double* label = <double*>result.data
    cdef double skipped = NAN if ignored is None else ignored, total = 0, lost = 0, term
    cdef Py_ssize_t i
    if weights is not None:
        weights = cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, flags)
    for i in range(count_of(result)):
        if label[i] == skipped:
            label[i] = -1
        elif not (0 <= label[i] < classes and label[i] == <Py_ssize_t>label[i]):
            return result, total, i
        elif weights is None:
            total += 1
        else:  # Kahan's sum
            term = (<double*>weights.data)[<Py_ssize_t>label[i]] - lost
            total, lost = total + term, ((total + term) - total) - term
    return result, total, None


def scaled_sum(cnp.ndarray terms, double factor, cnp.dtype dtype):
    """`terms` is a new float64 array, without gaps."""
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(0, NULL, cnp.NPY_FLOAT if dtype.itemsize == 4 else cnp.NPY_DOUBLE, 0)
    cdef double total = pairwise_sum(<double*>terms.data, count_of(terms)) * factor
    if dtype.itemsize == 4:
        (<float*>result.data)[0] = total
    else:
        (<double*>result.data)[0] = total
    return rounded(result, dtype)
