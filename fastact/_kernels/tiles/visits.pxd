"""Walking a tile, and reducing across steps, lanes and segments: what all reductions share."""

from libc.string cimport memcpy

from fastact._kernels.interface cimport ABSENT, BOOLEAN, FLOAT32, FLOAT64, Storage
from fastact._kernels.simd.storage cimport is_native, read_first, read_flags, write_first
from fastact._kernels.simd.vector cimport *
from fastact._kernels.tiles.interface cimport STATE_BYTES, Grid, Tile


# How to combine the lanes of one line: a tree of permutations.
cdef struct Folding:
    real position[32]
    lane_index partner[5][32]
    real has_partner[5][32]
    lane_index first_of_line[32]
    lane_index compact[32]
    lane_index line[32]
    int levels
    bint needs_spreading  # whether only the first lane of a line ends up with the outcome

# high + low is the sum, to about twice the working precision.
cdef struct Sum:
    vector high
    vector low

ctypedef void (*Visit)(const Tile* tile, int group, Py_ssize_t begin, Py_ssize_t end, void* state) noexcept nogil
ctypedef void (*Merge)(void* state, const void* other) noexcept nogil


cdef inline void plan_lines(void* folding, int span, int pitch) noexcept nogil:
    cdef Folding* plan = <Folding*>folding
    cdef int lane = 0, first = 0, entry = 0, column = 0, level, partner, lines = 0
    cdef bint paired
    plan.levels = 0
    while (1 << plan.levels) < span:
        plan.levels += 1
    plan.needs_spreading = span != 1 << plan.levels
    for lane in range(LANES):
        plan.position[lane] = lane
        plan.compact[lane] = 0
        plan.first_of_line[lane] = first + column
        if entry == 0:
            plan.compact[lines], plan.line[lane] = lane, lines
            lines += 1
        else:
            plan.line[lane] = plan.line[first + column]
        for level in range(plan.levels):
            # If the span is a power of two, partners swap, and every lane gets the outcome.
            partner = entry + (1 << level) if plan.needs_spreading else entry ^ (1 << level)
            paired = partner < span and first + partner * pitch + column < LANES
            plan.partner[level][lane] = first + partner * pitch + column if paired else lane
            plan.has_partner[level][lane] = paired
        column += 1
        if column == pitch:
            column, entry = 0, entry + 1
            if entry == span:
                entry, first = 0, lane + 1


cdef inline vector* in_group(void* first, int group) noexcept nogil:
    """From a place in the first group's state to the same place in another's."""
    return <vector*>(<char*>first + group * STATE_BYTES)


cdef inline void fold_levels(const Tile* tile, vector* first, bint is_sum, int levels) noexcept nogil:
    cdef const Folding* plan = <const Folding*>tile.folding
    cdef bint needs_spreading = plan.needs_spreading
    cdef int group, level
    cdef vector v
    for group in range(tile.groups):
        v = in_group(first, group)[0]
        for level in range(levels):
            if is_sum:
                v = fma(permute(v, load(plan.partner[level])), load(plan.has_partner[level]), v)
            else:
                v = at_least(v, permute(v, load(plan.partner[level])))
        if needs_spreading:
            v = permute(v, load(plan.first_of_line))
        in_group(first, group)[0] = v


cdef inline void fold_lines(const Tile* tile, vector* first, bint is_sum) noexcept nogil:
    """Gives every lane of a state's field the sum, or the maximum, over its line."""
    cdef int group
    if tile.span == LANES:
        for group in range(tile.groups):
            if is_sum:
                in_group(first, group)[0] = sum_of_lanes(in_group(first, group)[0])
            else:
                in_group(first, group)[0] = max_of_lanes(in_group(first, group)[0])
    elif tile.span > 1:
        fold_levels(tile, first, is_sum, (<const Folding*>tile.folding).levels)


cdef inline Sum empty_sum() noexcept nogil:
    cdef Sum total
    total.high = 0.0
    total.low = 0.0
    return total


cdef inline Sum plus(Sum total, vector term) noexcept nogil:
    """Dekker's fast two-sum: exact once the total outgrows its terms, and short in latency."""
    cdef vector high = total.high + term
    total.low = total.low + (term - (high - total.high))
    total.high = high
    return total


cdef inline Sum merged(Sum a, Sum b) noexcept nogil:
    """Knuth's two-sum, then renormalised so that `low` cannot grow over a long line."""
    cdef vector high = a.high + b.high
    cdef vector b_part = high - a.high
    cdef vector low = ((a.high - (high - b_part)) + (b.high - b_part)) + (a.low + b.low)
    a.high = high + low
    a.low = low - (a.high - high)
    return a


cdef inline int lanes_in(const Tile* tile, int group, Py_ssize_t step) noexcept nogil:
    cdef int count = tile.last_group_count if group == tile.groups - 1 else tile.count
    return min(count, tile.last_step_count) if tile.last_step_count < tile.count and step == tile.steps - 1 else count


cdef inline char* address(const Grid* grid, int group, Py_ssize_t step) noexcept nogil:
    return grid.data + group * grid.group_stride + step * grid.step_stride


cdef inline vector fetch(const Grid* grid, int group, Py_ssize_t step, int count) noexcept nogil:
    return read_first(address(grid, group, step), grid.storage, count)


cdef inline void put(const Tile* tile, int group, Py_ssize_t step, int count, vector v) noexcept nogil:
    write_first(address(&tile.out, group, step), tile.out.storage, v, count)


cdef inline void put_per_line(const Tile* tile, int group, int plane, vector v) noexcept nogil:
    """Writes one value for each line; the output's steps are planes of such values."""
    cdef int count = tile.last_group_count if group == tile.groups - 1 else tile.count
    put(tile, group, plane, count // tile.span, permute(v, load((<const Folding*>tile.folding).compact)))


cdef inline vector unless_masked(
    const Tile* tile, int group, Py_ssize_t step, int count, vector v, vector fill
) noexcept nogil:
    if tile.where.storage == ABSENT:
        return v
    return select(read_flags(address(&tile.where, group, step), count), v, fill)


cdef inline vector counted(
    const Tile* tile, int group, Py_ssize_t step, int count, vector v, vector fill
) noexcept nogil:
    """v, with `fill` in the lanes that are masked or lie past the end of their line."""
    cdef vector limit
    if count < tile.count:
        limit = <double>count
        v = select(load((<const Folding*>tile.folding).position) < limit, v, fill)
    return unless_masked(tile, group, step, count, v, fill)


cdef inline void prefetch_next(const Tile* tile, const Grid* grid, int group, Py_ssize_t step) noexcept nogil:
    """Called where there is arithmetic to hide it behind, so that the next tile's first pass does not wait."""
    prefetch(address(grid, group, step), grid.ahead, sizeof(vector))


cdef inline void prefetch_again(const Tile* tile, const Grid* grid, int group, Py_ssize_t step) noexcept nogil:
    """For the other passes, which wait as well if the tile does not stay in the cache."""
    if tile.is_large:
        prefetch_next(tile, grid, group, step)


# Specialising. Each call below is inlined into a copy of the loop of its own. An argument that is a constant is
# written into that copy's tile, and the compiler then drops every test of it from the loop.

cdef inline void visit_blocks(
    Tile tile, Visit visit, void* state, Py_ssize_t steps, int count, int last_group_count, int last_step_count
) noexcept nogil:
    cdef Py_ssize_t begin = 0, end
    cdef int group
    tile.steps, tile.count = steps, count
    tile.last_group_count, tile.last_step_count = last_group_count, last_step_count
    while begin < steps:
        end = min(begin + tile.block, steps)
        for group in range(tile.groups):
            visit(&tile, group, begin, end, in_group(state, group))
        begin = end


cdef inline void visit_shapes(
    Tile tile, Visit visit, void* state, Storage values, Storage gradient, Storage out, Storage where,
    double inverse_temperature
) noexcept nogil:
    tile.values.storage, tile.gradient.storage, tile.out.storage, tile.where.storage = values, gradient, out, where
    tile.inverse_temperature = inverse_temperature
    if tile.steps == 1:
        tile.block, tile.is_large = 1, False
        visit_blocks(tile, visit, state, 1, tile.count, tile.last_group_count, tile.count)
    elif tile.last_group_count == LANES and tile.last_step_count == LANES:
        visit_blocks(tile, visit, state, tile.steps, LANES, LANES, LANES)
    elif tile.count == LANES and tile.last_step_count == LANES:
        visit_blocks(tile, visit, state, tile.steps, LANES, tile.last_group_count, LANES)
    else:
        visit_blocks(tile, visit, state, tile.steps, tile.count, tile.last_group_count, tile.last_step_count)


cdef inline bint is_plain(const Tile* tile) noexcept nogil:
    return (is_native(tile.values.storage) and is_native(tile.out.storage) and tile.inverse_temperature == 1.0
            and (tile.gradient.storage == ABSENT or is_native(tile.gradient.storage)))


cdef inline void visit_all(const Tile* tile, Visit visit, void* state) noexcept nogil:
    cdef Storage native = FLOAT32 if SINGLE else FLOAT64
    cdef Storage values = tile.values.storage, gradient = tile.gradient.storage, out = tile.out.storage
    if is_plain(tile) and tile.where.storage == ABSENT:
        visit_shapes(tile[0], visit, state, native, native, native, ABSENT, 1.0)
    elif is_plain(tile):
        visit_shapes(tile[0], visit, state, native, native, native, BOOLEAN, 1.0)
    elif not SINGLE and tile.where.storage == ABSENT and values == FLOAT32:
        visit_shapes(tile[0], visit, state, FLOAT32, gradient, out, ABSENT, tile.inverse_temperature)
    else:
        visit_shapes(tile[0], visit, state, values, gradient, out, tile.where.storage, tile.inverse_temperature)


cdef inline void merge_segments(const Tile* tile, Merge merge, void* states, int segments) noexcept nogil:
    cdef int group, segment
    for segment in range(1, segments):
        for group in range(tile.groups):
            merge(in_group(states, group), in_group(states, segment * tile.groups + group))


cdef inline void share_with_segments(const Tile* tile, void* states, int segments) noexcept nogil:
    cdef int segment
    for segment in range(1, segments):
        memcpy(in_group(states, segment * tile.groups), states, tile.groups * STATE_BYTES)
