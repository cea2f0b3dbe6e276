from fastact._kernels.elementwise.interface cimport Loop, Operand
from fastact._kernels.interface cimport Storage


cdef enum:
    PARTS = 9  # as in _expressions/planning.py
    MOST_ARGUMENTS = 3

# A place among the call's operands and then the temporaries. Below 0, it is a constant, or absent.
cdef struct Place:
    int index
    Operand fixed

cdef struct Step:
    int loop, arguments, target
    bint is_shared, stops_before, stops_after, has_before, has_after
    Place argument[MOST_ARGUMENTS]
    Place part[PARTS]

cdef struct Program:
    const Step* steps
    int count, temporaries
    int first_input, end  # slots

cdef void run_program(const Program* program, const Loop* loops, int identity, Storage native, int lanes,
                      const Operand* operands, Py_ssize_t begin, Py_ssize_t end, bint streaming,
                      bint is_large) noexcept nogil
