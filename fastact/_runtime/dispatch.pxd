from fastact._kernels.interface cimport ElementwiseKernels, RadialKernels, ReductionKernels


# Pairs are (float32, float64).
cdef struct Backend:
    const ElementwiseKernels* elementwise[2]
    const ReductionKernels* softmax[2]
    const ReductionKernels* moments
    const RadialKernels* radial

cdef const Backend* active_backend() noexcept nogil
cdef bint compiled_calls_allowed() noexcept nogil
