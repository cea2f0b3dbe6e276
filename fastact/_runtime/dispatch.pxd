from libcpp.atomic cimport atomic

from fastact._kernels.elementwise.interface cimport ElementwiseKernels, Scalar
from fastact._kernels.rbf.interface cimport RbfKernels
from fastact._kernels.rows.interface cimport RowLoop
from fastact._kernels.tiles.interface cimport Reduction, ReductionKernels
from fastact._runtime.programs cimport Program

cdef enum:
    TILE_MODULES = 2

# Pairs are (float32, float64).
cdef struct Backend:
    const ElementwiseKernels* elementwise[2]
    const Scalar* scalars[2]
    const ReductionKernels* tiles[TILE_MODULES][2]
    const RowLoop* rows[2]
    const RbfKernels* rbf

ctypedef const Backend* BackendPointer

cdef atomic[BackendPointer] active


cdef class Kernel:
    cdef int index
    cdef const Program* program  # in place of a loop, or NULL
    cdef readonly tuple inputs, results, parameters
    cdef dict slots  # by an operand's name

cdef class RowKernel:
    cdef int index
    cdef dict slots  # by an operand's name
    cdef tuple results  # their slots

cdef class TileKernel:
    cdef RowKernel on_rows  # the same mathematics, or None
    cdef int module
    cdef Reduction reduction
    cdef readonly int inputs, planes

cdef Kernel identity()
cdef bint compiled_calls_allowed() noexcept nogil
