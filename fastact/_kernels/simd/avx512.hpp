// Register primitives for AVX-512 (F, DQ, BW, VL).
#pragma once
// GCC 12 warns about the deliberately undefined operands inside its own intrinsics.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>

#define FASTACT_NATIVE_SCALE
#define FASTACT_NATIVE_ZEROING
#define FASTACT_NATIVE_FLOAT16
#define FASTACT_NATIVE_PARTIAL

namespace native {

using F = __m512;
using D = __m512d;

#define FASTACT_BOTH(R, T, M, s, i)                                                               \
    PRIMITIVE R splat(T v) { return _mm512_set1_##s(v); }                                         \
    PRIMITIVE R load(const T* p) { return _mm512_loadu_##s(p); }                                  \
    PRIMITIVE void store(T* p, R v) { _mm512_storeu_##s(p, v); }                                  \
    PRIMITIVE void stream(T* p, R v) { _mm512_stream_##s(p, v); }                                 \
    PRIMITIVE R load_first(const T* p, int n) { return _mm512_maskz_loadu_##s(M(first(n)), p); }  \
    PRIMITIVE void store_first(T* p, R v, int n) { _mm512_mask_storeu_##s(p, M(first(n)), v); }   \
    PRIMITIVE R add(R a, R b) { return _mm512_add_##s(a, b); }                                    \
    PRIMITIVE R sub(R a, R b) { return _mm512_sub_##s(a, b); }                                    \
    PRIMITIVE R mul(R a, R b) { return _mm512_mul_##s(a, b); }                                    \
    PRIMITIVE R div(R a, R b) { return _mm512_div_##s(a, b); }                                    \
    PRIMITIVE R sqrt(R a) { return _mm512_sqrt_##s(a); }                                          \
    PRIMITIVE R fma(R a, R b, R c) { return _mm512_fmadd_##s(a, b, c); }                          \
    PRIMITIVE R fnma(R a, R b, R c) { return _mm512_fnmadd_##s(a, b, c); }                        \
    PRIMITIVE R fms(R a, R b, R c) { return _mm512_fmsub_##s(a, b, c); }                          \
    PRIMITIVE R at_least(R v, R bound) { return _mm512_max_##s(bound, v); }                       \
    PRIMITIVE R at_most(R v, R bound) { return _mm512_min_##s(bound, v); }                        \
    PRIMITIVE M less(R a, R b) { return _mm512_cmp_##s##_mask(a, b, _CMP_LT_OQ); }                \
    PRIMITIVE M less_equal(R a, R b) { return _mm512_cmp_##s##_mask(a, b, _CMP_LE_OQ); }          \
    PRIMITIVE M equal(R a, R b) { return _mm512_cmp_##s##_mask(a, b, _CMP_EQ_OQ); }               \
    PRIMITIVE R select(M m, R yes, R no) { return _mm512_mask_blend_##s(m, no, yes); }            \
    PRIMITIVE R unless_zero(R v, R a) { return _mm512_maskz_mov_##s(_mm512_cmpneq_##s##_mask(a, R()), v); } \
    PRIMITIVE void store_where(T* p, R v, M m) { _mm512_mask_storeu_##s(p, m, v); }               \
    PRIMITIVE R bit_and(R a, R b) { return _mm512_and_##s(a, b); }                                \
    PRIMITIVE R bit_xor(R a, R b) { return _mm512_xor_##s(a, b); }                                \
    PRIMITIVE R scale(R v, R k) { return _mm512_scalef_##s(v, k); }                               \
    PRIMITIVE R exponent(R v) { return _mm512_getexp_##s(v); }                                    \
    PRIMITIVE __m512i bits(R v) { return _mm512_cast##s##_si512(v); }                             \
    PRIMITIVE R int_add(R a, R b) { return _mm512_castsi512_##s(_mm512_add_##i(bits(a), bits(b))); } \
    template <int n> PRIMITIVE R shift_left(R v) { return _mm512_castsi512_##s(_mm512_slli_##i(bits(v), n)); } \
    template <int n> PRIMITIVE R shift_right(R v) { return _mm512_castsi512_##s(_mm512_srli_##i(bits(v), n)); } \
    PRIMITIVE R permute(R a, R b, R index) { return _mm512_permutex2var_##s(a, bits(index), b); }

PRIMITIVE uint64_t first(int count) { return _bzhi_u64(~uint64_t(0), count); }

FASTACT_BOTH(F, float, __mmask16, ps, epi32)
FASTACT_BOTH(D, double, __mmask8, pd, epi64)

template <int bytes> PRIMITIVE F exchange(F v) {
    if constexpr (bytes >= 16) return _mm512_shuffle_f32x4(v, v, bytes == 32 ? 0x4e : 0xb1);
    else return _mm512_permute_ps(v, bytes == 8 ? 0x4e : 0xb1);
}

PRIMITIVE D widen_low(F v) { return _mm512_cvtps_pd(_mm512_castps512_ps256(v)); }
PRIMITIVE D widen_high(F v) { return _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, 1)); }
PRIMITIVE F narrow(D low, D high) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1);
}

PRIMITIVE __m256i load_256(const void* p) { return _mm256_loadu_si256((const __m256i*)p); }
PRIMITIVE F load_float16(const void* p) { return _mm512_cvtph_ps(load_256(p)); }
PRIMITIVE void store_float16(void* p, F v) {
    _mm256_storeu_si256((__m256i*)p, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
PRIMITIVE F load_uint16(const void* p) { return _mm512_castsi512_ps(_mm512_cvtepu16_epi32(load_256(p))); }
PRIMITIVE void store_uint16(void* p, F v) { _mm256_storeu_si256((__m256i*)p, _mm512_cvtepi32_epi16(bits(v))); }
PRIMITIVE F load_bool(const void* p) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i*)p)));
}

// Copies of at most one register, where the padded side has room for a whole one.
PRIMITIVE void copy_to_padded(void* padded, const void* p, int bytes) {
    _mm512_storeu_si512(padded, _mm512_maskz_loadu_epi8(first(bytes), p));
}
PRIMITIVE void copy_from_padded(void* p, const void* padded, int bytes) {
    _mm512_mask_storeu_epi8(p, first(bytes), _mm512_loadu_si512(padded));
}

}  // namespace native
