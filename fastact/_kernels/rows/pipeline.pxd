"""Runs up to three stages over each row, pipelined: one loop takes stage 0 of a later row, stage 1 of this one and
stage 2 of an earlier one, so that loads, arithmetic and stores overlap.

An operation gives a Step, for one vector of one stage, and a Settle, for what follows a stage. Rows are settled in
blocks, a row in each lane, so that they share a division or a logarithm. A row's bits do not depend on its neighbours.
"""

from libc.math cimport INFINITY
from libc.string cimport memset

from fastact._kernels.rows.interface cimport *
from fastact._kernels.simd.storage cimport read_flags
from fastact._kernels.simd.vector cimport *


cdef enum:
    OPENING = -1  # settled before stage 0
    SUMS = 5
    FACTS = 8
    BLOCK_BYTES = 4096
    TERM_BYTES = 16384
    PLAIN_STEPS = 8  # added plainly; the sums of such stretches are compensated

# Constants, so that each use of the pipeline keeps only what it needs.
cdef struct Plan:
    int first_stage, last_stage
    bint finds_top  # in stage 0, which otherwise takes sum 0
    int sums  # a bit for each that stage 1 takes
    bint is_plain  # it has no operand that `has` would find

# What is known of a block's rows, a row in each lane.
cdef struct Notes:
    real top[LANES]
    real sums[SUMS][LANES]
    real facts[FACTS][LANES]
    Plan plan

# A row in one stage.
cdef struct Line:
    const Rows* rows
    Py_ssize_t row, visible
    Plan plan
    const real* facts
    char* terms  # room for stage 1 to leave a value for each entry
    vector top
    vector sums[SUMS]
    vector carried[SUMS]

ctypedef void (*Step)(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil
ctypedef void (*Settle)(int stage, const Rows* rows, Notes* notes, Py_ssize_t first, int count) noexcept nogil


cdef inline char* row_of(const Rows* rows, int operand, Py_ssize_t row) noexcept nogil:
    return rows.data[operand] + row * rows.strides[operand]


cdef inline double* number_of(const Rows* rows, int operand, Py_ssize_t row) noexcept nogil:
    return <double*>row_of(rows, operand, row)


cdef inline double number_or(const Rows* rows, int operand, Py_ssize_t row, double default) noexcept nogil:
    return default if rows.data[operand] == NULL else number_of(rows, operand, row)[0]


cdef inline void put_numbers(const Rows* rows, int operand, Py_ssize_t first, int count, vector v) noexcept nogil:
    cdef real lanes[LANES]
    cdef int k
    store(lanes, v)
    for k in range(0 if rows.data[operand] == NULL else count):
        number_of(rows, operand, first + k)[0] = lanes[k]


cdef inline bint has(const Line* line, int operand) noexcept nogil:
    return not line.plan.is_plain and line.rows.data[operand] != NULL


cdef inline vector fact(const Line* line, int which) noexcept nogil:
    return <double>line.facts[LANES * which]


cdef inline vector read_at(const char* data, Py_ssize_t i, int count) noexcept nogil:
    """Lanes past `count` are zero."""
    if count == LANES:
        return load(data + i * sizeof(real))
    return load_first(data + i * sizeof(real), count)


cdef inline void write_at(char* data, Py_ssize_t i, int count, vector v) noexcept nogil:
    if count == LANES:
        store(data + i * sizeof(real), v)
    else:
        store_first(data + i * sizeof(real), v, count)


cdef inline vector fetch(const Line* line, int operand, Py_ssize_t i, int count) noexcept nogil:
    return read_at(row_of(line.rows, operand, line.row), i, count)


cdef inline void put(const Line* line, Py_ssize_t i, int count, vector v) noexcept nogil:
    cdef char* out = row_of(line.rows, OUT, line.row)
    if count == LANES and unlikely(line.rows.streaming):
        stream(out + i * sizeof(real), v)
    else:
        write_at(out, i, count, v)


cdef inline vector within(int count, vector v, vector fill) noexcept nogil:
    cdef vector limit = <double>count
    if count < LANES:
        return select(lane_numbers() < limit, v, fill)
    return v


cdef inline vector unless_masked(const Line* line, Py_ssize_t i, int count, vector v, vector fill) noexcept nogil:
    if has(line, WHERE):
        return select(read_flags(row_of(line.rows, WHERE, line.row) + i, count), v, fill)
    return v


cdef inline vector counted(const Line* line, Py_ssize_t i, int count, vector v, vector fill) noexcept nogil:
    """v, with `fill` in the lanes that are masked or lie past the end of the row."""
    return unless_masked(line, i, count, within(count, v, fill), fill)


cdef inline void fill_from(const Rows* rows, Py_ssize_t row, Py_ssize_t i, vector v) noexcept nogil:
    cdef char* out = row_of(rows, OUT, row)
    cdef Py_ssize_t length = rows.length
    while i + LANES <= length:
        write_at(out, i, LANES, v)
        i += LANES
    if i < length:
        write_at(out, i, length - i, v)


cdef inline void add(Line* line, int which, vector term) noexcept nogil:
    line.sums[which] = line.sums[which] + term


cdef inline void add_product(Line* line, int which, vector a, vector b) noexcept nogil:
    line.sums[which] = fma(a, b, line.sums[which])


cdef inline void carry(vector* carried, vector* part) noexcept nogil:
    """Moves a part into the sum that is carried, and leaves what was lost in that (Kahan)."""
    cdef vector total = carried[0] + part[0]
    cdef vector lost = part[0] - (total - carried[0])
    carried[0], part[0] = total, select(total - total == 0.0, lost, 0.0)


cdef inline bint takes_sum(Plan plan, int stage, int which) noexcept nogil:
    return plan.sums >> which & 1 if stage == 1 else stage == which == 0 and not plan.finds_top


cdef inline void carry_sum(Line* line, int stage, int which) noexcept nogil:
    if takes_sum(line.plan, stage, which):
        carry(&line.carried[which], &line.sums[which])


cdef inline void note_sum(const Line* line, int stage, int which, Notes* notes, int k) noexcept nogil:
    if takes_sum(line.plan, stage, which):
        notes.sums[which][k] = first_lane(sum_of_lanes(line.carried[which] + line.sums[which]))


# The sums are spelt out below: a loop over them would keep them in memory.

cdef inline void advance(Step step, int stage, Line* line, Py_ssize_t i) noexcept nogil:
    if line.plan.first_stage <= stage <= line.plan.last_stage:
        step(stage, line, i, LANES)
        if unlikely((i + LANES) & (PLAIN_STEPS * LANES - 1) == 0):
            carry_sum(line, stage, 0)
            carry_sum(line, stage, 1)
            carry_sum(line, stage, 2)
            carry_sum(line, stage, 3)
            carry_sum(line, stage, 4)


cdef inline void open_line(Line* line, Plan plan, const Rows* rows, Py_ssize_t row, Notes* notes, int k,
                           char* terms) noexcept nogil:
    line.rows, line.row, line.plan, line.facts, line.visible = rows, row, plan, &notes.facts[0][k], rows.length
    if unlikely(rows.data[VISIBLE] != NULL):
        line.visible = <Py_ssize_t>number_of(rows, VISIBLE, row)[0]
    line.terms = row_of(rows, OUT, row) if terms == NULL else terms
    line.top = -INFINITY
    line.sums[0] = line.sums[1] = line.sums[2] = line.sums[3] = line.sums[4] = 0.0
    line.carried[0] = line.carried[1] = line.carried[2] = line.carried[3] = line.carried[4] = -0.0


cdef inline void finish(Step step, int stage, Line* line, Py_ssize_t i, Notes* notes, int k) noexcept nogil:
    while i + LANES <= line.visible:
        advance(step, stage, line, i)
        i += LANES
    if i < line.visible:
        step(stage, line, i, (line.visible - i) & (LANES - 1))
    if stage == 0 and line.plan.finds_top:
        notes.top[k] = first_lane(max_of_lanes(line.top))
    note_sum(line, stage, 0, notes, k)
    note_sum(line, stage, 1, notes, k)
    note_sum(line, stage, 2, notes, k)
    note_sum(line, stage, 3, notes, k)
    note_sum(line, stage, 4, notes, k)


cdef inline void sum_again(Step step, Plan plan, const Rows* rows, Py_ssize_t row, Notes* notes, int k) noexcept nogil:
    """Stage 1 of one row, alone."""
    cdef Line line
    open_line(&line, plan, rows, row, notes, k, NULL)
    finish(step, 1, &line, 0, notes, k)


cdef inline int rows_in(const Rows* rows, Py_ssize_t first, int block) noexcept nogil:
    return 0 if first < 0 else max(0, min(<Py_ssize_t>block, rows.count - first))


cdef inline void run_pipeline(const Rows* shared, Step step, Settle settle, Plan plan) noexcept nogil:
    cdef Rows rows = shared[0]  # No store can change this copy.
    cdef Notes notes[3]
    cdef char room[TERM_BYTES + 64]
    cdef char* aligned_room = <char*>((<size_t>room + 63) & -64)
    cdef Notes* ahead = &notes[0]
    cdef Notes* here = &notes[1]
    cdef Notes* behind = &notes[2]
    cdef Py_ssize_t row_bytes = ((rows.length + LANES - 1) & -LANES) * sizeof(real), first, i, common
    cdef int block = max(1, min(BLOCK_BYTES // row_bytes, <Py_ssize_t>LANES)), early, now, late, k
    cdef char* terms
    cdef Line a, b, c
    memset(notes, 0, sizeof(notes))
    ahead.plan = here.plan = behind.plan = plan
    rows.streaming &= row_bytes <= TERM_BYTES
    first = -block
    while first < rows.count + block * (plan.last_stage - 1):
        early, now = rows_in(&rows, first + block, block), rows_in(&rows, first, block)
        late = rows_in(&rows, first - block, block) if plan.last_stage == 2 else 0
        if early:
            settle(OPENING, shared, ahead, first + block, early)
        for k in range(max(early * (plan.first_stage == 0), now, late)):
            terms = aligned_room + k * row_bytes if row_bytes <= TERM_BYTES else <char*>NULL
            open_line(&a, plan, &rows, first + block + k if k < early else 0, ahead, k, terms)
            open_line(&b, plan, &rows, first + k if k < now else 0, here, k, terms)
            open_line(&c, plan, &rows, first - block + k if k < late else 0, behind, k, terms)
            common = b.visible if k < now else 0
            if plan.first_stage == 0:
                common = min(common, a.visible) if k < early else 0
            if plan.last_stage == 2:
                common = min(common, c.visible) if k < late else 0
            i = 0
            while i + LANES <= common:
                advance(step, 0, &a, i)
                advance(step, 2, &c, i)  # It reads its terms before stage 1 takes their room.
                advance(step, 1, &b, i)
                i += LANES
            if k < early and plan.first_stage == 0:
                finish(step, 0, &a, i, ahead, k)
            if k < late:
                finish(step, 2, &c, i, behind, k)
            if k < now:
                finish(step, 1, &b, i, here, k)
        if early and plan.first_stage == 0:
            settle(0, shared, ahead, first + block, early)
        if now:
            settle(1, shared, here, first, now)
        if late:
            settle(2, shared, behind, first - block, late)
        ahead, here, behind = behind, ahead, here
        first += block
