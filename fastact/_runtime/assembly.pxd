from fastact._runtime.dispatch cimport Kernel


cdef Kernel kernel_of(name)
