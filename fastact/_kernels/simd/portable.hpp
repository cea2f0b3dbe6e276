// Register primitives for any CPU and any C++17 compiler.
#pragma once
#include "lanes.hpp"

#define FASTACT_UNFUSED

namespace native {

using F = Lanes<float>;
using D = Lanes<double>;

#define FASTACT_LANEWISE(R, T, value)                          \
    R out = {};                                                \
    for (int i = 0; i < int(16 / sizeof(T)); i++) out[i] = value; \
    return out;

#define FASTACT_BOTH(R, T, U)                                                                     \
    PRIMITIVE R load(const T* p) { R v; std::memcpy(&v, (const char*)p, 16); return v; }          \
    PRIMITIVE void store(T* p, R v) { std::memcpy((char*)p, &v, 16); }                            \
    PRIMITIVE void stream(T* p, R v) { store(p, v); }                                             \
    PRIMITIVE R add(R a, R b) { return a + b; }                                                   \
    PRIMITIVE R sub(R a, R b) { return a - b; }                                                   \
    PRIMITIVE R mul(R a, R b) { return a * b; }                                                   \
    PRIMITIVE R div(R a, R b) { return a / b; }                                                   \
    PRIMITIVE R sqrt(R a) { FASTACT_LANEWISE(R, T, std::sqrt(a[i])) }                             \
    PRIMITIVE R fma(R a, R b, R c) { return a * b + c; }                                          \
    PRIMITIVE R fnma(R a, R b, R c) { return c - a * b; }                                         \
    PRIMITIVE R fms(R a, R b, R c) { return a * b - c; }                                          \
    PRIMITIVE R at_least(R v, R bound) { return choose(v < bound, bound, v); }                    \
    PRIMITIVE R at_most(R v, R bound) { return choose(bound < v, bound, v); }                     \
    PRIMITIVE auto less(R a, R b) { return a < b; }                                               \
    PRIMITIVE auto less_equal(R a, R b) { return a <= b; }                                        \
    PRIMITIVE auto equal(R a, R b) { return a == b; }                                             \
    PRIMITIVE R select(decltype(R() < R()) m, R yes, R no) { return choose(m, yes, no); }         \
    PRIMITIVE Lanes<U> bits(R v) { return bit_cast<Lanes<U>>(v); }                                \
    PRIMITIVE R bit_and(R a, R b) { return bit_cast<R>(bits(a) & bits(b)); }                      \
    PRIMITIVE R bit_xor(R a, R b) { return bit_cast<R>(bits(a) ^ bits(b)); }                      \
    PRIMITIVE R int_add(R a, R b) { return bit_cast<R>(bits(a) + bits(b)); }                      \
    PRIMITIVE R int_sub(R a, R b) { return bit_cast<R>(bits(a) - bits(b)); }                      \
    template <int n> PRIMITIVE R shift_left(R v) { return bit_cast<R>(bits(v) << n); }            \
    template <int n> PRIMITIVE R shift_right(R v) { return bit_cast<R>(bits(v) >> n); }           \
    PRIMITIVE R permute(R a, R b, R index) {                                                      \
        T both[32 / sizeof(T)];                                                                   \
        store(both, a), store(both + 16 / sizeof(T), b);                                          \
        FASTACT_LANEWISE(R, T, both[bits(index)[i]])                                              \
    }

PRIMITIVE F splat(float v) { return F{v, v, v, v}; }
PRIMITIVE D splat(double v) { return D{v, v}; }

FASTACT_BOTH(F, float, uint32_t)
FASTACT_BOTH(D, double, uint64_t)

template <int bytes> PRIMITIVE F exchange(F v) {
    return bytes == 8 ? F{v[2], v[3], v[0], v[1]} : F{v[1], v[0], v[3], v[2]};
}

PRIMITIVE D widen_low(F v) { return D{v[0], v[1]}; }
PRIMITIVE D widen_high(F v) { return D{v[2], v[3]}; }
PRIMITIVE F narrow(D low, D high) { return F{float(low[0]), float(low[1]), float(high[0]), float(high[1])}; }

PRIMITIVE F load_uint16(const void* p) {
    uint16_t h[4];
    std::memcpy(h, p, 8);
    return bit_cast<F>(Lanes<uint32_t>{h[0], h[1], h[2], h[3]});
}
PRIMITIVE void store_uint16(void* p, F v) {
    Lanes<uint32_t> w = bits(v);
    uint16_t h[4] = {uint16_t(w[0]), uint16_t(w[1]), uint16_t(w[2]), uint16_t(w[3])};
    std::memcpy(p, h, 8);
}
PRIMITIVE F load_bool(const void* p) {
    const uint8_t* b = (const uint8_t*)p;
    return F{float(b[0]), float(b[1]), float(b[2]), float(b[3])};
}

}  // namespace native
