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
    TERMS = 1 << SUMS  # in a plan's sums
    FACTS = 8
    BLOCK_BYTES = 8192
    AHEAD_BYTES = 2048
    AHEAD_ROWS = 8
    TERM_BYTES = 16384
    PLAIN_STEPS = 8  # added plainly; the sums of such stretches are compensated

# Constants, so that each use of the pipeline keeps only what it needs.
cdef struct Plan:
    int first_stage, last_stage  # Stage 0 finds the top.
    int sums  # a bit for each that stage 1 takes, and TERMS if it leaves those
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
    Py_ssize_t row
    Plan plan
    const real* facts
    char* terms  # room for stage 1 to leave a value for each entry
    vector term  # that value, in stage 2
    vector top
    vector sums[SUMS]
    vector carried[SUMS]

ctypedef void (*Step)(int stage, Line* line, Py_ssize_t i, int count) noexcept nogil
ctypedef void (*Settle)(int stage, const Rows* rows, Notes* notes, Py_ssize_t first, int count) noexcept nogil


cdef inline char* row_of(const Rows* rows, int operand, Py_ssize_t row) noexcept nogil:
    return rows.data[operand] + row * rows.strides[operand]


cdef inline Py_ssize_t padded_bytes(const Rows* rows) noexcept nogil:
    return ((rows.length + LANES - 1) & -LANES) * sizeof(real)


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
    return stage == 1 and plan.sums >> which & 1


cdef inline void carry_sum(Line* line, int stage, int which) noexcept nogil:
    if takes_sum(line.plan, stage, which):
        carry(&line.carried[which], &line.sums[which])


cdef inline void note(vector lanes, real* outcomes, real* kept, int k, bint is_sum) noexcept nogil:
    """Folds a row's lanes now, or if there is room to keep them, later with its block's."""
    if kept != NULL:
        keep_for_folding(kept, k, lanes, is_sum)
    elif is_sum:
        outcomes[k] = first_lane(sum_of_lanes(lanes))
    else:
        outcomes[k] = first_lane(max_of_lanes(lanes))


cdef inline real* kept_for(real* kept, int which) noexcept nogil:
    """The top comes after the sums."""
    return kept if kept == NULL else kept + which * (LANES * LANES // 2)


cdef inline void note_sum(const Line* line, int stage, int which, Notes* notes, int k, real* kept) noexcept nogil:
    if takes_sum(line.plan, stage, which):
        note(line.carried[which] + line.sums[which], notes.sums[which], kept_for(kept, which), k, True)


# The sums are spelt out below: a loop over them would keep them in memory.

cdef inline void advance(Step step, int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    if line.plan.first_stage <= stage <= line.plan.last_stage:
        step(stage, line, i, count)
        if count == LANES and unlikely((i + LANES) & (PLAIN_STEPS * LANES - 1) == 0):
            carry_sum(line, stage, 0)
            carry_sum(line, stage, 1)
            carry_sum(line, stage, 2)
            carry_sum(line, stage, 3)
            carry_sum(line, stage, 4)


cdef inline void keep_term(const Line* line, Py_ssize_t i, int count, vector term) noexcept nogil:
    if line.plan.sums & TERMS:
        write_at(line.terms, i, count, term)


cdef inline void recall_term(Line* line, Py_ssize_t i, int count) noexcept nogil:
    if line.plan.sums & TERMS:
        line.term = read_at(line.terms, i, count)


cdef inline void open_line(Line* line, Plan plan, const Rows* rows, Py_ssize_t row, Notes* notes, int k,
                           char* terms) noexcept nogil:
    line.rows, line.row, line.plan, line.facts = rows, row, plan, &notes.facts[0][k]
    line.terms = row_of(rows, OUT, row) if terms == NULL else terms + k * padded_bytes(rows)
    line.top = -INFINITY
    line.sums[0] = line.sums[1] = line.sums[2] = line.sums[3] = line.sums[4] = 0.0
    line.carried[0] = line.carried[1] = line.carried[2] = line.carried[3] = line.carried[4] = 0.0


cdef inline void close_line(const Line* line, int stage, Notes* notes, int k, real* kept) noexcept nogil:
    if stage == 0 == line.plan.first_stage:
        note(line.top, notes.top, kept_for(kept, SUMS), k, False)
    note_sum(line, stage, 0, notes, k, kept)
    note_sum(line, stage, 1, notes, k, kept)
    note_sum(line, stage, 2, notes, k, kept)
    note_sum(line, stage, 3, notes, k, kept)
    note_sum(line, stage, 4, notes, k, kept)


cdef inline void advance_alone(Step step, int stage, Line* line, Py_ssize_t i, int count) noexcept nogil:
    if stage == 2:
        recall_term(line, i, count)
    advance(step, stage, line, i, count)


cdef inline void run_alone(Step step, Plan plan, int stage, const Rows* rows, Py_ssize_t row, Notes* notes, int k,
                           char* terms, real* kept) noexcept nogil:
    """One stage of one row."""
    cdef Py_ssize_t i = 0, visible = rows.length
    cdef Py_ssize_t ahead = AHEAD_ROWS * rows.strides[<int>VALUES] if rows.data[VISIBLE] != NULL else <int>AHEAD_BYTES
    cdef Line line
    if rows.data[VISIBLE] != NULL:
        visible = <Py_ssize_t>number_of(rows, VISIBLE, row)[0]
    open_line(&line, plan, rows, row, notes, k, terms)
    while i + LANES <= visible:
        if rows.is_large and stage == 1:
            prefetch(row_of(rows, VALUES, row), i * sizeof(real) + ahead, sizeof(vector))
        advance_alone(step, stage, &line, i, LANES)
        i += LANES
    if i < visible:
        advance_alone(step, stage, &line, i, visible & (LANES - 1))
    close_line(&line, stage, notes, k, kept)


cdef inline void prefetch_for(const Line* first, const Line* last, Py_ssize_t i) noexcept nogil:
    cdef const Rows* rows = first.rows
    prefetch(row_of(rows, VALUES, first.row), i * sizeof(real) + AHEAD_BYTES, sizeof(vector))
    if first.plan.first_stage == 1 and rows.data[GRADIENT] != NULL:
        prefetch(row_of(rows, GRADIENT, first.row), i * sizeof(real) + AHEAD_BYTES, sizeof(vector))
    if first.plan.last_stage == 2 and not rows.streaming:
        prefetch(row_of(rows, OUT, last.row), i * sizeof(real) + AHEAD_BYTES, sizeof(vector))


cdef inline void advance_together(Step step, Line* ahead, Line* here, Line* behind, Py_ssize_t i,
                                  int count) noexcept nogil:
    """The result is stored last. Rows often lie a multiple of a page apart, and a load waits for an earlier store
    whose address ends alike."""
    if here.rows.is_large:
        prefetch_for(ahead if here.plan.first_stage == 0 else here, behind, i)
    advance(step, 0, ahead, i, count)
    recall_term(behind, i, count)  # Stage 1 takes its room.
    advance(step, 1, here, i, count)
    advance(step, 2, behind, i, count)


cdef inline void run_together(Step step, Plan plan, const Rows* rows, Py_ssize_t row, int block, Notes** notes, int k,
                              char* terms, real* kept) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef Line ahead, here, behind
    open_line(&ahead, plan, rows, row + block, notes[0], k, terms)
    open_line(&here, plan, rows, row, notes[1], k, terms)
    open_line(&behind, plan, rows, row - block, notes[2], k, terms)
    while i + LANES <= rows.length:
        advance_together(step, &ahead, &here, &behind, i, LANES)
        i += LANES
    if i < rows.length:
        advance_together(step, &ahead, &here, &behind, i, rows.length & (LANES - 1))
    close_line(&ahead, 0, notes[0], k, kept)
    close_line(&here, 1, notes[1], k, kept)


cdef inline int rows_in(const Rows* rows, Py_ssize_t first, int block) noexcept nogil:
    return 0 if first < 0 else max(0, min(<Py_ssize_t>block, rows.count - first))


cdef inline void run_pipeline(const Rows* shared, Step step, Settle settle, Plan plan) noexcept nogil:
    """Rows run alone at both ends, and if they differ in how much is visible."""
    cdef Rows rows = shared[0]  # No store can change this copy.
    cdef Notes all_notes[3]
    cdef Notes* notes[3]
    cdef char room[TERM_BYTES + (SUMS + 1) * 32 * 64 + 64]
    cdef char* aligned = <char*>((<size_t>room + 63) & -64)
    cdef char* terms = aligned if padded_bytes(&rows) <= TERM_BYTES else <char*>NULL
    cdef int block = max(1, min(BLOCK_BYTES // padded_bytes(&rows), <Py_ssize_t>LANES)), early, now, late, k, together
    cdef real* kept = <real*>(aligned + TERM_BYTES) if 4 * min(block, rows.count) > LANES else <real*>NULL
    cdef Py_ssize_t first = -block
    memset(all_notes, 0, sizeof(all_notes))
    for k in range(3):
        all_notes[k].plan, notes[k] = plan, &all_notes[k]
    rows.streaming &= terms != NULL and rows.length % LANES == 0
    while first < rows.count + block * (plan.last_stage - 1):
        early, now = rows_in(&rows, first + block, block), rows_in(&rows, first, block)
        late = rows_in(&rows, first - block, block) if plan.last_stage == 2 else 0
        together = min(early if plan.first_stage == 0 else now, now, late if plan.last_stage == 2 else now)
        together = together if rows.data[VISIBLE] == NULL else 0
        if early:
            settle(OPENING, shared, notes[0], first + block, early)
        for k in range(together):
            run_together(step, plan, &rows, first + k, block, notes, k, terms, kept)
        for k in range(together, early if plan.first_stage == 0 else 0):
            run_alone(step, plan, 0, &rows, first + block + k, notes[0], k, terms, kept)
        for k in range(together, late):
            run_alone(step, plan, 2, &rows, first - block + k, notes[2], k, terms, kept)
        for k in range(together, now):
            run_alone(step, plan, 1, &rows, first + k, notes[1], k, terms, kept)
        if early and plan.first_stage == 0:
            if kept != NULL:
                fold_each(notes[0].top, kept_for(kept, SUMS), early, False)
            settle(0, shared, notes[0], first + block, early)
        for k in range(SUMS if kept != NULL else 0):
            if takes_sum(plan, 1, k):
                fold_each(notes[1].sums[k], kept_for(kept, k), now, True)
        if now:
            settle(1, shared, notes[1], first, now)
        if late:
            settle(2, shared, notes[2], first - block, late)
        notes[0], notes[1], notes[2] = notes[2], notes[0], notes[1]
        first += block
