// Register primitives for NEON on AArch64.
#pragma once
#include <arm_neon.h>

#define FASTACT_NATIVE_FLOAT16

namespace native {

using F = float32x4_t;
using D = float64x2_t;

#define FASTACT_BOTH(R, T, M, s, u)                                                               \
    PRIMITIVE R splat(T v) { return vdupq_n_##s(v); }                                             \
    PRIMITIVE R load(const T* p) { return bit_cast<R>(vld1q_u8((const uint8_t*)p)); }             \
    PRIMITIVE void store(T* p, R v) { vst1q_u8((uint8_t*)p, bit_cast<uint8x16_t>(v)); }           \
    PRIMITIVE void stream(T* p, R v) { store(p, v); }                                             \
    PRIMITIVE R add(R a, R b) { return vaddq_##s(a, b); }                                         \
    PRIMITIVE R sub(R a, R b) { return vsubq_##s(a, b); }                                         \
    PRIMITIVE R mul(R a, R b) { return vmulq_##s(a, b); }                                         \
    PRIMITIVE R div(R a, R b) { return vdivq_##s(a, b); }                                         \
    PRIMITIVE R sqrt(R a) { return vsqrtq_##s(a); }                                               \
    PRIMITIVE R fma(R a, R b, R c) { return vfmaq_##s(c, a, b); }                                 \
    PRIMITIVE R fnma(R a, R b, R c) { return vfmsq_##s(c, a, b); }                                \
    PRIMITIVE R fms(R a, R b, R c) { return vfmaq_##s(vnegq_##s(c), a, b); }                      \
    PRIMITIVE R at_least(R v, R bound) { return vmaxq_##s(v, bound); }                            \
    PRIMITIVE R at_most(R v, R bound) { return vminq_##s(v, bound); }                             \
    PRIMITIVE M less(R a, R b) { return vcltq_##s(a, b); }                                        \
    PRIMITIVE M less_equal(R a, R b) { return vcleq_##s(a, b); }                                  \
    PRIMITIVE M equal(R a, R b) { return vceqq_##s(a, b); }                                       \
    PRIMITIVE R select(M m, R yes, R no) { return vbslq_##s(m, yes, no); }                        \
    PRIMITIVE M bits(R v) { return bit_cast<M>(v); }                                              \
    PRIMITIVE R bit_and(R a, R b) { return bit_cast<R>(vandq_##u(bits(a), bits(b))); }            \
    PRIMITIVE R bit_xor(R a, R b) { return bit_cast<R>(veorq_##u(bits(a), bits(b))); }            \
    PRIMITIVE R int_add(R a, R b) { return bit_cast<R>(vaddq_##u(bits(a), bits(b))); }            \
    PRIMITIVE R int_sub(R a, R b) { return bit_cast<R>(vsubq_##u(bits(a), bits(b))); }            \
    template <int n> PRIMITIVE R shift_left(R v) { return bit_cast<R>(vshlq_n_##u(bits(v), n)); } \
    template <int n> PRIMITIVE R shift_right(R v) { return bit_cast<R>(vshrq_n_##u(bits(v), n)); }

FASTACT_BOTH(F, float, uint32x4_t, f32, u32)
FASTACT_BOTH(D, double, uint64x2_t, f64, u64)

PRIMITIVE F permute(F a, F b, F index) {
    // Word i is the bytes 4i to 4i + 3.
    uint32x4_t bytes = vmlaq_n_u32(vdupq_n_u32(0x03020100), bits(index), 0x04040404);
    uint8x16x2_t table = {{bit_cast<uint8x16_t>(a), bit_cast<uint8x16_t>(b)}};
    return bit_cast<F>(vqtbl2q_u8(table, bit_cast<uint8x16_t>(bytes)));
}
PRIMITIVE D permute(D a, D b, D index) {
    F even = bit_cast<F>(shift_left<1>(index));
    F words = int_add(vtrn1q_f32(even, even), bit_cast<F>(vdupq_n_u64(uint64_t(1) << 32)));
    return bit_cast<D>(permute(bit_cast<F>(a), bit_cast<F>(b), words));
}

template <int bytes> PRIMITIVE F exchange(F v) { return bytes == 8 ? vextq_f32(v, v, 2) : vrev64q_f32(v); }

PRIMITIVE D widen_low(F v) { return vcvt_f64_f32(vget_low_f32(v)); }
PRIMITIVE D widen_high(F v) { return vcvt_high_f64_f32(v); }
PRIMITIVE F narrow(D low, D high) { return vcvt_high_f32_f64(vcvt_f32_f64(low), high); }

PRIMITIVE uint8x8_t load_64(const void* p) { return vld1_u8((const uint8_t*)p); }
PRIMITIVE F load_float16(const void* p) { return vcvt_f32_f16(vreinterpret_f16_u8(load_64(p))); }
PRIMITIVE void store_float16(void* p, F v) { vst1_u8((uint8_t*)p, vreinterpret_u8_f16(vcvt_f16_f32(v))); }
PRIMITIVE F load_uint16(const void* p) { return bit_cast<F>(vmovl_u16(vreinterpret_u16_u8(load_64(p)))); }
PRIMITIVE void store_uint16(void* p, F v) { vst1_u8((uint8_t*)p, vreinterpret_u8_u16(vmovn_u32(bits(v)))); }
PRIMITIVE F load_bool(const void* p) {
    uint32_t four;
    std::memcpy(&four, p, 4);
    return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four)))));
}

}  // namespace native
