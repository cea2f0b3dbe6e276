"""The vector primitives, as Cython sees them.

`vector` is declared as a number, so that formulas use operators and literals freely; to the C++
compiler it is a class, whose precision and instruction set are chosen when a module is built.
"""

cdef extern from "simd/vector.hpp" nogil:
    ctypedef double real
    ctypedef unsigned int lane_index

# Cython's own macros. They let the usual path through a loop run without a jump.
cdef extern from * nogil:
    bint likely(bint condition)
    bint unlikely(bint condition)

cdef extern from "simd/vector.hpp" namespace "simd" nogil:
    ctypedef double vector "simd::Vector"
    # A formula's argument that is often one number for all elements.
    ctypedef double parameter "simd::Vector"
    ctypedef bint mask "simd::Mask"

    const bint SINGLE
    const bint FUSED  # whether fma rounds only once
    enum: LANES

    vector by_precision(double for_float32, double for_float64)
    vector select(mask condition, vector yes, vector no)
    vector unless_zero(vector v, vector test)  # 0 where the test is
    bint is_any(mask condition)
    vector magnitude "simd::abs" (vector v)
    vector sqrt(vector v)
    vector flip_sign(vector v, vector where_negative)

    # A NaN in v stays NaN.
    vector at_least(vector v, vector bound)
    vector at_most(vector v, vector bound)

    # a*b + c, c - a*b and a*b - c. Only exact_fma has an unrounded product on every backend.
    vector fma(vector a, vector b, vector c)
    vector fnma(vector a, vector b, vector c)
    vector fms(vector a, vector b, vector c)
    vector exact_fma(vector a, vector b, vector c)

    # v * 2**k for whole k within twice the exponent range, and floor(log2(v)) for finite v > 0.
    vector scale(vector v, vector k)
    vector exponent(vector v)
    # Quicker scales: where 2**k is a normal number; where k <= 2 and |v| < 32; and where 2**-100 is as good as less.
    vector scale_moderately(vector v, vector k)
    vector scale_down(vector v, vector k)
    vector scale_unless_tiny(vector v, vector k)
    # The number whose exponent field is the lowest bits of v.
    vector as_exponent(vector v)

    # Only for vectors of two registers. Lane i of a permutation is lane source[i] of v,
    # where `source` was loaded from an array of lane_index.
    vector permute(vector v, vector source)
    vector sum_of_lanes(vector v)
    vector max_of_lanes(vector v)
    vector lane_numbers()
    real first_lane(vector v)
    # The sums, or maxima, of up to LANES vectors, with the bits that the two above give. Each takes LANES / 2 reals.
    void keep_for_folding(real* kept, int index, vector v, bint is_sum)
    void fold_each(real* outcomes, const real* kept, int count, bint is_sum)

    vector load(const void* address)
    vector load_first(const void* address, int count)
    vector load_float32(const void* address)
    vector load_float16(const void* address)
    vector load_bfloat16(const void* address)
    vector load_bool(const void* address)
    void store(void* address, vector v)
    void store_first(void* address, vector v, int count)
    void store_where(void* address, vector v, mask condition)
    void store_float32(void* address, vector v)
    void store_float16(void* address, vector v)
    void store_bfloat16(void* address, vector v)

    # These bypass the cache, and need an address aligned to 64 bytes.
    void stream(void* address, vector v)
    void stream_float32(void* address, vector v)

    # Starts to fetch `size` bytes, at most a vector, that lie `ahead` of an address. It never faults.
    void prefetch(const char* address, Py_ssize_t ahead, int size)

    void copy_to_padded(char* padded, const char* source, int size)
    void copy_from_padded(char* target, const char* padded, int size)
