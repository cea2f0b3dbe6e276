"""Finds a kernel by its name, or makes one from a planned formula."""

from fastact._kernels.elementwise.interface cimport OPERANDS, RESULT, Operand
from fastact._kernels.interface cimport ABSENT, CONSTANT
from fastact._runtime.programs cimport MOST_ARGUMENTS, PARTS, Place, Program, Step

from fastact._expressions.planning import FACTOR, SCALE, SHIFT
from fastact._runtime.dispatch import KERNELS

cdef dict kernels = KERNELS


cdef Place place_of(term, dict places):
    if term is None:
        return Place(-1, Operand(NULL, 0, ABSENT))
    if term.is_constant():
        return Place(-1, Operand(NULL, term.detail, CONSTANT))
    return Place(places[term.detail if term.operation == "input" else term], Operand(NULL, 0, ABSENT))


cdef class Assembled(Kernel):
    """Its first operand is an input. The others are parameters, so that a number is not spread out."""

    cdef Program assembled
    cdef bytearray memory

    def __init__(self, plan):
        Kernel.__init__(self, -1, plan.names[0], "result " * len(plan.results), " ".join(plan.names[1:]))
        self.memory = bytearray(len(plan.steps) * sizeof(Step))
        cdef Step* step = <Step*><char*>self.memory
        cdef int first_input = RESULT + len(plan.results), i
        self.assembled = Program(step, len(plan.steps), plan.temporaries, first_input, first_input + len(plan.names))
        self.program = &self.assembled
        places = {name: self.slots[name] for name in plan.names}
        for planned in plan.steps:
            step.loop, step.arguments = (<Kernel>kernels[planned.kernel]).index, 1 + len(planned.others)
            step.is_shared = planned.is_shared
            step.stops_before, step.stops_after = SCALE in planned.stopping, FACTOR in planned.stopping
            step.has_before = min(planned.parts, default=FACTOR) <= SHIFT
            step.has_after = max(planned.parts, default=SHIFT) >= FACTOR
            for i, term in enumerate([planned.first, *planned.others][:MOST_ARGUMENTS]):
                step.argument[i] = place_of(term, places)
            for i in range(PARTS):
                step.part[i] = place_of(planned.parts.get(i), places)
            step.target = OPERANDS + planned.temporary if planned.result is None else RESULT + planned.result
            places[planned.value] = step.target
            step += 1


cdef Kernel kernel_of(name):
    if type(name) is str:
        return kernels[name]
    if name.compiled is None:
        name.compiled = Assembled(name)
    return name.compiled
