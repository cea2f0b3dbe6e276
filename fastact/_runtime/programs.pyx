"""Runs a formula's steps a block at a time, so that what passes between them stays in the first-level cache."""

from libc.stdint cimport uintptr_t
from libc.string cimport memcpy

from fastact._kernels.elementwise.interface cimport *
from fastact._kernels.interface cimport ABSENT, CONSTANT, FLOAT32, STAGE, item_size


cdef extern from "platform.h" nogil:
    void prefetch_line(uintptr_t address)

cdef enum:
    SCALE, RESCALE, SHIFT, WEIGHT, KERNEL, FACTOR, GAIN, ADDEND, UPSTREAM

cdef enum:
    MOST_BUFFERS = 240  # temporaries, inputs that need converting, and one to spare
    VECTOR_BYTES = 256
    CACHED_BYTES = 20480
    BLOCK_BYTES = 4096

cdef struct Run:
    const Loop* loops
    Storage native
    char* spare
    Operand where
    Operand values[OPERANDS + MOST_BUFFERS]


cdef inline Operand value_at(const Run* run, const Place* place) noexcept nogil:
    return place.fixed if place.index < 0 else run.values[place.index]


cdef void fill(char* buffer, Storage native, double value, Py_ssize_t count) noexcept nogil:
    """By doubling, since not every compiler would vectorise a loop."""
    cdef Py_ssize_t size = count * item_size(native), done = 8
    if native == FLOAT32:
        (<float*>buffer)[0] = (<float*>buffer)[1] = value
    else:
        (<double*>buffer)[0] = value
    while done < size:
        memcpy(buffer + done, buffer, min(done, size - done))
        done *= 2


cdef inline void run_step(const Run* run, const Step* step, Py_ssize_t count, bint streaming) noexcept nogil:
    cdef Operand operands[RESULT + 1 + MOST_ARGUMENTS]
    cdef Stage before, after
    cdef bint is_result = step.target < OPERANDS
    cdef int i
    operands[BIAS].storage = operands[GRADIENT].storage = operands[WHERE].storage = ABSENT
    if is_result:
        operands[WHERE] = run.where
    if step.has_before:
        before.factor, before.addend = value_at(run, &step.part[SCALE]), value_at(run, &step.part[SHIFT])
        before.gain, before.stops = value_at(run, &step.part[RESCALE]), step.stops_before
        before.weight = value_at(run, &step.part[WEIGHT])
        operands[BIAS] = Operand(<char*>&before, 0, STAGE)
    if step.has_after:
        after.factor, after.addend = value_at(run, &step.part[FACTOR]), value_at(run, &step.part[ADDEND])
        after.gain, after.gradient = value_at(run, &step.part[GAIN]), value_at(run, &step.part[UPSTREAM])
        after.stops = step.stops_after
        operands[GRADIENT] = Operand(<char*>&after, 0, STAGE)
    operands[RESULT] = run.values[step.target]
    for i in range(step.arguments):
        operands[RESULT + 1 + i] = value_at(run, &step.argument[i])
    if operands[RESULT + 1].storage == CONSTANT:  # A loop reads its first input from memory.
        fill(run.spare, run.native, operands[RESULT + 1].constant, count)
        operands[RESULT + 1] = Operand(run.spare, 0, run.native)
    run.loops[step.loop](operands, 0, count, streaming and is_result)


cdef bint reads_only_numbers(const Run* run, const Step* step) noexcept nogil:
    cdef int i
    for i in range(step.arguments):
        if value_at(run, &step.argument[i]).storage != CONSTANT:
            return False
    for i in range(PARTS):
        if value_at(run, &step.part[i]).storage > CONSTANT:
            return False
    return True


cdef inline void prefetch_part(Operand operand, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t size = item_size(operand.storage), offset
    for offset from 0 <= offset < (0 if operand.storage == CONSTANT else count * size) by 64:
        prefetch_line(<uintptr_t>operand.data + first * size + offset)


cdef inline bint needs_converting(Operand operand, Storage native) noexcept nogil:
    return operand.storage != CONSTANT and operand.storage != native


cdef void run_program(const Program* program, const Loop* loops, int identity, Storage native, int lanes,
                      const Operand* operands, Py_ssize_t begin, Py_ssize_t end, bint streaming,
                      bint is_large) noexcept nogil:
    cdef char pool[MOST_BUFFERS * VECTOR_BYTES + 64]
    cdef char* free
    cdef Operand conversion[RESULT + 2]
    cdef Operand* value
    cdef const Step* step
    cdef Run run
    cdef int buffers = 1 + program.temporaries, slot, i
    for slot in range(program.first_input, program.end):
        buffers += needs_converting(operands[slot], native)
        run.values[slot] = operands[slot]
    cdef Py_ssize_t room = max(min(CACHED_BYTES // buffers, <int>BLOCK_BYTES) & -VECTOR_BYTES, <int>VECTOR_BYTES)
    cdef Py_ssize_t block = room >> (2 if native == FLOAT32 else 3), count
    cdef Py_ssize_t share = block // program.count + 1
    run.loops, run.native, run.spare = loops, native, <char*>((<uintptr_t>pool + 63) & -64)
    for i in range(program.temporaries):
        run.values[OPERANDS + i] = Operand(run.spare + (1 + i) * room, 0, native)
    for i in range(program.count):
        step = &program.steps[i]
        if step.is_shared and reads_only_numbers(&run, step):
            run_step(&run, step, lanes, False)
            value = &run.values[step.target]
            value.constant = (<float*>value.data)[0] if native == FLOAT32 else (<double*>value.data)[0]
            value.storage = CONSTANT
    conversion[BIAS].storage = conversion[GRADIENT].storage = conversion[WHERE].storage = ABSENT
    run.where = operands[WHERE]
    while begin < end:
        count, free = min(block, end - begin), run.spare + (1 + program.temporaries) * room
        if run.where.storage != ABSENT:
            run.where.data = operands[WHERE].data + begin
        for slot in range(RESULT, program.end):
            value = &run.values[slot]
            value[0] = operands[slot]
            if value.storage != CONSTANT:
                value.data += begin * item_size(value.storage)
            if slot >= program.first_input and needs_converting(value[0], native):
                conversion[RESULT], conversion[RESULT + 1] = Operand(free, 0, native), value[0]
                loops[identity](conversion, 0, count, False)
                value[0], free = conversion[RESULT], free + room
        for i in range(program.count):
            if run.values[program.steps[i].target].storage != CONSTANT:
                run_step(&run, &program.steps[i], count, streaming)
            if is_large:  # Only a few steps touch memory, so each asks for its share of the next block.
                for slot in range(program.first_input if streaming else <int>RESULT, program.end):
                    prefetch_part(operands[slot], begin + count + i * share, share)
        begin += count
