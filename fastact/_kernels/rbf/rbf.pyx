"""Radial functions in double precision, tiled like a matmul: four points against a panel of centres."""

from cpython.pycapsule cimport PyCapsule_New

from fastact._kernels.interface cimport FLOAT64, item_size
from fastact._kernels.math.elementary cimport chain, exp_nonpositive
from fastact._kernels.rbf.interface cimport *
from fastact._kernels.simd.storage cimport read_first, write_first
from fastact._kernels.simd.vector cimport *


# One vector for each of the BLOCK_POINTS points; as named fields they stay in registers.
cdef struct Four:
    vector a
    vector b
    vector c
    vector d


cdef inline int lanes_from(Py_ssize_t start, Py_ssize_t total) noexcept nogil:
    return <int>min(<Py_ssize_t>LANES, total - start)


cdef inline double lane_total(vector v) noexcept nogil:
    return first_lane(sum_of_lanes(v))


cdef inline bint load_points(const Pairs* pairs, Py_ssize_t first, int rows, double* points) noexcept nogil:
    """Converts a block of points, and tells whether they are in range. A short block repeats its last point."""
    cdef Py_ssize_t d = pairs.dimensions, size = item_size(pairs.point_storage), k
    cdef vector largest = largest_coordinate(), beyond = 0.0, v
    cdef const char* source
    cdef int row, count
    for row in range(BLOCK_POINTS):
        source = pairs.points + (first + min(row, rows - 1)) * d * size
        for k from 0 <= k < d by LANES:
            count = lanes_from(k, d)
            v = read_first(source + k * size, pairs.point_storage, count)
            beyond = select(magnitude(v) >= largest, 1.0, beyond)
            write_first(<char*>(points + row * d + k), FLOAT64, v, count)
    return lane_total(beyond) == 0


cdef inline Four differences(const double* points, Py_ssize_t d, Py_ssize_t k, const double* panel) noexcept nogil:
    cdef vector center = load(panel + k * LANES)
    cdef Four gap
    gap.a = points[k] - center
    gap.b = points[d + k] - center
    gap.c = points[2 * d + k] - center
    gap.d = points[3 * d + k] - center
    return gap


cdef inline Four zeros() noexcept nogil:
    cdef Four four
    four.a = four.b = four.c = four.d = 0.0
    return four


cdef inline void squared_distances(const double* points, Py_ssize_t d, const double* panel, vector* out) noexcept nogil:
    cdef Four total = zeros(), gap
    cdef Py_ssize_t k
    for k in range(d):
        gap = differences(points, d, k, panel)
        total.a = fma(gap.a, gap.a, total.a)
        total.b = fma(gap.b, gap.b, total.b)
        total.c = fma(gap.c, gap.c, total.c)
        total.d = fma(gap.d, gap.d, total.d)
    out[0], out[1], out[2], out[3] = total.a, total.b, total.c, total.d


cdef inline vector profile_at(Profile profile, vector squared, vector spread) noexcept nogil:
    if profile == GAUSSIAN:
        return exp_nonpositive(squared * (-0.5 / (spread * spread)))
    if profile == MULTIQUADRIC:
        return sqrt(fma(spread, spread, squared))
    return 1.0 / sqrt(fma(spread, spread, squared))


cdef inline void apply_profile(Profile profile, vector* squared, vector spread) noexcept nogil:
    """Spelt out, so that what depends on the spread alone is worked out once."""
    squared[0], squared[1] = profile_at(profile, squared[0], spread), profile_at(profile, squared[1], spread)
    squared[2], squared[3] = profile_at(profile, squared[2], spread), profile_at(profile, squared[3], spread)


cdef inline vector radial_rate(Profile profile, vector value, vector spread) noexcept nogil:
    """The gradient with respect to x, divided by x - c."""
    if profile == GAUSSIAN:
        return -value / (spread * spread)
    if profile == MULTIQUADRIC:
        return 1.0 / value
    return -value * value * value


cdef inline char* matrix_at(const Pairs* pairs, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return pairs.matrix + (row * pairs.centers + column) * item_size(pairs.matrix_storage)


cdef bint forward(const Pairs* shared, Py_ssize_t begin, Py_ssize_t end, double* points) noexcept nogil:
    cdef Pairs pairs = shared[0]
    cdef Py_ssize_t d = pairs.dimensions, first, column, start = 0, stop
    # As many centres as stay in the second-level cache while the points pass.
    cdef Py_ssize_t width = max(1, 32768 // (LANES * max(d, 1))) * LANES
    cdef vector squared[BLOCK_POINTS]
    cdef int rows, row
    while start < pairs.centers:
        stop = min(start + width, pairs.centers)
        for first from begin <= first < end by BLOCK_POINTS:
            rows = <int>min(<Py_ssize_t>BLOCK_POINTS, end - first)
            if not load_points(&pairs, first, rows, points):
                return False
            for column from start <= column < stop by LANES:
                squared_distances(points, d, pairs.panels + column * d, squared)
                if pairs.profile == GAUSSIAN:
                    apply_profile(GAUSSIAN, squared, load(pairs.spreads + column))
                else:
                    apply_profile(pairs.profile, squared, load(pairs.spreads + column))
                for row in range(rows):
                    write_first(matrix_at(&pairs, first + row, column), pairs.matrix_storage, squared[row],
                                lanes_from(column, pairs.centers))
        start = stop
    return True


cdef inline void weigh_pairs(
    const Pairs* pairs, Py_ssize_t first, int rows, const double* points, double* weights, double* spread_sums
) noexcept nogil:
    """Fills weights, as (panel, point, lane), with dy times the radial rate: zero in the padding."""
    cdef Py_ssize_t d = pairs.dimensions, column
    cdef vector squared[BLOCK_POINTS]
    cdef vector spread, value, weight, total
    cdef int row, count
    for column from 0 <= column < pairs.centers by LANES:
        count = lanes_from(column, pairs.centers)
        spread, total = load(pairs.spreads + column), load(spread_sums + column)
        squared_distances(points, d, pairs.panels + column * d, squared)
        for row in range(BLOCK_POINTS):
            weight = 0.0
            if row < rows:
                weight = read_first(matrix_at(pairs, first + row, column), pairs.matrix_storage, count)
                value = profile_at(pairs.profile, squared[row], spread)
                weight = chain(radial_rate(pairs.profile, value, spread), weight)
                if pairs.profile == GAUSSIAN:
                    total = fnma(weight, squared[row] / spread, total)
                else:
                    total = fma(weight, spread, total)
            store(weights + column * BLOCK_POINTS + row * LANES, weight)
        store(spread_sums + column, total)


cdef bint backward(
    const Pairs* pairs, Py_ssize_t begin, Py_ssize_t end, double* points, const Gradients* sums
) noexcept nogil:
    cdef Py_ssize_t d = pairs.dimensions, first, column, k
    cdef double* weights = points + BLOCK_POINTS * d
    cdef const double* weight
    cdef double* center_sum
    cdef Four total, pull
    cdef vector totals[BLOCK_POINTS]
    cdef int rows, row
    for first from begin <= first < end by BLOCK_POINTS:
        rows = <int>min(<Py_ssize_t>BLOCK_POINTS, end - first)
        if not load_points(pairs, first, rows, points):
            return False
        weigh_pairs(pairs, first, rows, points, weights, sums.spreads)
        for k in range(0 if sums.points == NULL and sums.panels == NULL else d):
            total = zeros()
            for column from 0 <= column < pairs.centers by LANES:
                weight = weights + column * BLOCK_POINTS
                pull = differences(points, d, k, pairs.panels + column * d)
                pull.a, pull.b = pull.a * load(weight), pull.b * load(weight + LANES)
                pull.c, pull.d = pull.c * load(weight + 2 * LANES), pull.d * load(weight + 3 * LANES)
                if sums.points != NULL:
                    total.a, total.b = total.a + pull.a, total.b + pull.b
                    total.c, total.d = total.c + pull.c, total.d + pull.d
                if sums.panels != NULL:
                    center_sum = sums.panels + column * d + k * LANES
                    store(center_sum, load(center_sum) - ((pull.a + pull.b) + (pull.c + pull.d)))
            totals[0], totals[1], totals[2], totals[3] = total.a, total.b, total.c, total.d
            for row in range(0 if sums.points == NULL else rows):
                sums.points[(first + row) * d + k] = lane_total(totals[row])
    return True


cdef RbfKernels kernels = RbfKernels(LANES, forward, backward)
KERNELS = PyCapsule_New(&kernels, NULL, NULL)
PROFILES = {"gaussian": GAUSSIAN, "multiquadric": MULTIQUADRIC, "inverse_multiquadric": INVERSE_MULTIQUADRIC}
