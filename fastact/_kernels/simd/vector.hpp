// The vector type that the Cython kernels compute on: FASTACT_REGISTERS registers of FASTACT_BITS-bit
// floats. Working on several registers at once interleaves their chains of dependent instructions.
#pragma once
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#ifdef __GNUC__
#define PRIMITIVE inline __attribute__((always_inline))
#else
#define PRIMITIVE inline  // Forced to inline, MSVC takes many minutes over each module.
#endif

#if FASTACT_BITS == 32
using real = float;
using lane_index = uint32_t;
#else
using real = double;
using lane_index = uint64_t;
#endif

template <class To, class From> PRIMITIVE To bit_cast(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

#if defined(FASTACT_AVX512)
#include "avx512.hpp"
#elif defined(FASTACT_AVX2)
#include "avx2.hpp"
#elif defined(FASTACT_NEON)
#include "neon.hpp"
#else
#include "portable.hpp"
#endif
#include "derived.hpp"

// Spelt out, because a compiler takes much longer to unroll a loop in every inlined primitive.
#define AT(n, ...) { constexpr int i = n; __VA_ARGS__; }
#if FASTACT_REGISTERS == 1
#define EACH(...) AT(0, __VA_ARGS__)
#elif FASTACT_REGISTERS == 2
#define EACH(...) AT(0, __VA_ARGS__) AT(1, __VA_ARGS__)
#define EACH_PAIR(...) AT(0, __VA_ARGS__)
#else
#define EACH(...) AT(0, __VA_ARGS__) AT(1, __VA_ARGS__) AT(2, __VA_ARGS__) AT(3, __VA_ARGS__)
#define EACH_PAIR(...) AT(0, __VA_ARGS__) AT(2, __VA_ARGS__)
#endif

namespace simd {

using native::FUSED;
using native::WIDTH;
constexpr bool SINGLE = FASTACT_BITS == 32;
constexpr int LANES = FASTACT_REGISTERS * WIDTH;

struct Vector {
    native::Register r[FASTACT_REGISTERS];
    Vector() = default;
    PRIMITIVE Vector(double value) { EACH(r[i] = native::splat(real(value))) }
};
struct Mask {
    decltype(native::less(native::Register(), native::Register())) r[FASTACT_REGISTERS];
};
using In = const Vector&;

#define MAP(Result, value) { Result out; EACH(out.r[i] = native::value) return out; }
#define UNARY(name, op) PRIMITIVE Vector name(In a) MAP(Vector, op(a.r[i]))
#define BINARY(name, op) PRIMITIVE Vector name(In a, In b) MAP(Vector, op(a.r[i], b.r[i]))
#define TERNARY(name) PRIMITIVE Vector name(In a, In b, In c) MAP(Vector, name(a.r[i], b.r[i], c.r[i]))
#define COMPARISON(name, op, x, y) PRIMITIVE Mask name(In a, In b) MAP(Mask, op(x.r[i], y.r[i]))

UNARY(operator-, negate) UNARY(abs, abs) UNARY(sqrt, sqrt) UNARY(exponent, exponent)
UNARY(as_exponent, as_exponent)
BINARY(operator+, add) BINARY(operator-, sub) BINARY(operator*, mul) BINARY(operator/, div)
BINARY(at_least, at_least) BINARY(at_most, at_most) BINARY(flip_sign, flip_sign) BINARY(scale, scale)
BINARY(scale_moderately, scale_moderately) BINARY(scale_down, scale_down)
BINARY(scale_unless_tiny, scale_unless_tiny) BINARY(unless_zero, unless_zero)
TERNARY(fma) TERNARY(fnma) TERNARY(fms) TERNARY(exact_fma)
COMPARISON(operator<, less, a, b) COMPARISON(operator<=, less_equal, a, b) COMPARISON(operator==, equal, a, b)
COMPARISON(operator>, less, b, a) COMPARISON(operator>=, less_equal, b, a)

PRIMITIVE Vector select(const Mask& m, In yes, In no) MAP(Vector, select(m.r[i], yes.r[i], no.r[i]))
PRIMITIVE Vector by_precision(double single, double twice) { return SINGLE ? single : twice; }

PRIMITIVE Vector load(const void* p) MAP(Vector, load_once((const real*)p + i * WIDTH))
PRIMITIVE void store(void* p, In v) { EACH(native::store((real*)p + i * WIDTH, v.r[i])) }
PRIMITIVE void store_where(void* p, In v, const Mask& m) { EACH(native::store_where((real*)p + i * WIDTH, v.r[i], m.r[i])) }
PRIMITIVE void stream(void* p, In v) { EACH(native::stream((real*)p + i * WIDTH, v.r[i])) }

PRIMITIVE void prefetch(const char* p, std::ptrdiff_t ahead, int bytes) {
#ifdef __GNUC__
    uintptr_t address = uintptr_t(p) + ahead;
    EACH(if (i * 64 < bytes) __builtin_prefetch((const void*)(address + i * 64)))
#endif
}

// The share of `count` items that falls in the `index`-th run of `width`.
PRIMITIVE int share(int count, int index, int width) {
    int left = count - index * width;
    return left < 0 ? 0 : left < width ? left : width;
}
PRIMITIVE Vector load_first(const void* p, int count)
    MAP(Vector, load_first((const real*)p + i * WIDTH, share(count, i, WIDTH)))
PRIMITIVE void store_first(void* p, In v, int count) {
    EACH(native::store_first((real*)p + i * WIDTH, v.r[i], share(count, i, WIDTH)))
}
PRIMITIVE void copy_to_padded(char* padded, const char* p, int bytes) {
    constexpr int size = sizeof(native::F);
    for (int at = 0; at < bytes; at += size) native::copy_to_padded(padded + at, p + at, share(bytes - at, 0, size));
}
PRIMITIVE void copy_from_padded(char* p, const char* padded, int bytes) {
    constexpr int size = sizeof(native::F);
    for (int at = 0; at < bytes; at += size) native::copy_from_padded(p + at, padded + at, share(bytes - at, 0, size));
}

// Loads and stores of narrower types pass through float registers.
#if FASTACT_BITS == 32
#define LOAD_AS(name, op, T) PRIMITIVE Vector name(const void* p) MAP(Vector, op((const T*)p + i * WIDTH))
#define STORE_AS(name, op, T) PRIMITIVE void name(void* p, In v) { EACH(native::op((T*)p + i * WIDTH, v.r[i])) }
#else
#define LOAD_AS(name, op, T)                                                          \
    PRIMITIVE Vector name(const void* p) {                                            \
        Vector out;                                                                   \
        EACH_PAIR(native::F f = native::op((const T*)p + i * WIDTH);                  \
                  out.r[i] = native::widen_low(f), out.r[i + 1] = native::widen_high(f)) \
        return out;                                                                   \
    }
#define STORE_AS(name, op, T) \
    PRIMITIVE void name(void* p, In v) { EACH_PAIR(native::op((T*)p + i * WIDTH, native::narrow(v.r[i], v.r[i + 1]))) }
#endif

#if FASTACT_REGISTERS > 1
LOAD_AS(load_float32, load, float) STORE_AS(store_float32, store, float) STORE_AS(stream_float32, stream, float)
LOAD_AS(load_float16, load_float16, uint16_t) STORE_AS(store_float16, store_float16, uint16_t)
LOAD_AS(load_bfloat16, load_bfloat16, uint16_t) STORE_AS(store_bfloat16, store_bfloat16, uint16_t)
LOAD_AS(load_bool, load_bool, uint8_t)
#endif

PRIMITIVE real first_lane(In v) {
    real lane;
    std::memcpy(&lane, &v.r[0], sizeof lane);
    return lane;
}

#if FASTACT_REGISTERS == 2
PRIMITIVE Vector lane_numbers() {
    alignas(64) static const real numbers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                               16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    return load(numbers);
}
PRIMITIVE Vector permute(In v, In source) MAP(Vector, permute(v.r[0], v.r[1], source.r[i]))
#endif

// A butterfly: each lane meets the one that lies `bytes` away, for ever smaller distances.
template <bool is_sum, int bytes = sizeof(native::Register)>
PRIMITIVE Vector fold(native::Register a, native::Register b) {
    native::Register both = is_sum ? native::add(a, b) : native::at_least(a, b);
    if constexpr (bytes > sizeof(real)) {
        auto exchanged = native::exchange<bytes / 2>(bit_cast<native::F>(both));
        return fold<is_sum, bytes / 2>(both, bit_cast<native::Register>(exchanged));
    } else {
        Vector out;
        EACH(out.r[i] = both)
        return out;
    }
}
PRIMITIVE bool is_any(const Mask& m) {
    native::Register found = native::splat(real(0));
    EACH(found = native::select(m.r[i], native::splat(real(1)), found))
    return first_lane(fold<false>(found, found)) != 0;
}

#if FASTACT_REGISTERS == 2
PRIMITIVE Vector sum_of_lanes(In v) { return fold<true>(v.r[0], v.r[1]); }
PRIMITIVE Vector max_of_lanes(In v) { return fold<false>(v.r[0], v.r[1]); }

// The same butterfly for many vectors at once, each kept as one register. At each level, two registers share one.
template <bool is_sum> PRIMITIVE native::Register join(native::Register a, native::Register b) {
    return is_sum ? native::add(a, b) : native::at_least(a, b);
}
template <bool is_sum, int distance = 1> PRIMITIVE native::Register fold_kept(const real* kept) {
    if constexpr (distance == WIDTH) {
        return native::load(kept);
    } else {
        auto a = fold_kept<is_sum, 2 * distance>(kept), b = fold_kept<is_sum, 2 * distance>(kept + distance * WIDTH);
        alignas(64) static constexpr real is_away[] = {
            0, 1 & distance, 2 & distance, 3 & distance, 4 & distance, 5 & distance, 6 & distance, 7 & distance,
            8 & distance, 9 & distance, 10 & distance, 11 & distance, 12 & distance, 13 & distance, 14 & distance,
            15 & distance};
        auto away = native::less(native::splat(real(0)), native::load(is_away));
        auto moved = native::exchange<distance * sizeof(real)>(bit_cast<native::F>(native::select(away, a, b)));
        return join<is_sum>(native::select(away, b, a), bit_cast<native::Register>(moved));
    }
}
PRIMITIVE void keep_for_folding(real* kept, int index, In v, bool is_sum) {
    native::store(kept + index * WIDTH, is_sum ? join<true>(v.r[0], v.r[1]) : join<false>(v.r[0], v.r[1]));
}
template <bool is_sum> static void fold_many(real* outcomes, const real* kept, int count) {
    for (int first = 0; first < count; first += WIDTH)
        native::store(outcomes + first, fold_kept<is_sum>(kept + first * WIDTH));
}
PRIMITIVE void fold_each(real* outcomes, const real* kept, int count, bool is_sum) {
    is_sum ? fold_many<true>(outcomes, kept, count) : fold_many<false>(outcomes, kept, count);
}
#endif

}  // namespace simd
