// Register primitives for AVX2 with FMA and F16C.
#pragma once
#include <immintrin.h>

#define FASTACT_NATIVE_FLOAT16
#define FASTACT_NATIVE_PARTIAL

namespace native {

using F = __m256;
using D = __m256d;

// After the comparison intrinsics, GCC does not know that a mask is whole, and tests it again in every blend.
#ifdef __GNUC__
#define FASTACT_MASKS(R, s)                                \
    PRIMITIVE auto less(R a, R b) { return a < b; }        \
    PRIMITIVE auto less_equal(R a, R b) { return a <= b; } \
    PRIMITIVE auto equal(R a, R b) { return a == b; }      \
    PRIMITIVE R select(decltype(R() < R()) m, R yes, R no) { return m ? yes : no; }
#else
#define FASTACT_MASKS(R, s)                                                       \
    PRIMITIVE R less(R a, R b) { return _mm256_cmp_##s(a, b, _CMP_LT_OQ); }       \
    PRIMITIVE R less_equal(R a, R b) { return _mm256_cmp_##s(a, b, _CMP_LE_OQ); } \
    PRIMITIVE R equal(R a, R b) { return _mm256_cmp_##s(a, b, _CMP_EQ_OQ); }      \
    PRIMITIVE R select(R m, R yes, R no) { return _mm256_blendv_##s(no, yes, m); }
#endif

#define FASTACT_BOTH(R, T, s, i)                                                                  \
    PRIMITIVE R splat(T v) { return _mm256_set1_##s(v); }                                         \
    PRIMITIVE R load(const T* p) { return _mm256_loadu_##s(p); }                                  \
    PRIMITIVE void store(T* p, R v) { _mm256_storeu_##s(p, v); }                                  \
    PRIMITIVE void stream(T* p, R v) { _mm256_stream_##s(p, v); }                                 \
    PRIMITIVE R load_first(const T* p, int n) { return _mm256_maskload_##s(p, first_words(n * sizeof(T) / 4)); } \
    PRIMITIVE void store_first(T* p, R v, int n) { store_words((float*)p, bit_cast<F>(v), n * sizeof(T) / 4); } \
    PRIMITIVE R add(R a, R b) { return _mm256_add_##s(a, b); }                                    \
    PRIMITIVE R sub(R a, R b) { return _mm256_sub_##s(a, b); }                                    \
    PRIMITIVE R mul(R a, R b) { return _mm256_mul_##s(a, b); }                                    \
    PRIMITIVE R div(R a, R b) { return _mm256_div_##s(a, b); }                                    \
    PRIMITIVE R sqrt(R a) { return _mm256_sqrt_##s(a); }                                          \
    PRIMITIVE R fma(R a, R b, R c) { return _mm256_fmadd_##s(a, b, c); }                          \
    PRIMITIVE R fnma(R a, R b, R c) { return _mm256_fnmadd_##s(a, b, c); }                        \
    PRIMITIVE R fms(R a, R b, R c) { return _mm256_fmsub_##s(a, b, c); }                          \
    PRIMITIVE R at_least(R v, R bound) { return _mm256_max_##s(bound, v); }                       \
    PRIMITIVE R at_most(R v, R bound) { return _mm256_min_##s(bound, v); }                        \
    FASTACT_MASKS(R, s)                                                                           \
    template <class M> PRIMITIVE void store_where(T* p, R v, M m) { _mm256_maskstore_##s(p, bit_cast<__m256i>(m), v); } \
    PRIMITIVE R bit_and(R a, R b) { return _mm256_and_##s(a, b); }                                \
    PRIMITIVE R bit_xor(R a, R b) { return _mm256_xor_##s(a, b); }                                \
    PRIMITIVE __m256i bits(R v) { return _mm256_cast##s##_si256(v); }                             \
    PRIMITIVE R int_add(R a, R b) { return _mm256_castsi256_##s(_mm256_add_##i(bits(a), bits(b))); } \
    PRIMITIVE R int_sub(R a, R b) { return _mm256_castsi256_##s(_mm256_sub_##i(bits(a), bits(b))); } \
    template <int n> PRIMITIVE R shift_left(R v) { return _mm256_castsi256_##s(_mm256_slli_##i(bits(v), n)); } \
    template <int n> PRIMITIVE R shift_right(R v) { return _mm256_castsi256_##s(_mm256_srli_##i(bits(v), n)); }

PRIMITIVE __m256i first_words(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

// In pieces, since a masked store takes a dozen cycles or more on AMD's cores before Zen 4.
PRIMITIVE void store_words(float* p, F v, int count) {
    if (count == 8) return _mm256_storeu_ps(p, v);
    __m128 part = _mm256_castps256_ps128(v);
    if (count & 4) _mm_storeu_ps(p, part), part = _mm256_extractf128_ps(v, 1), p += 4;
    if (count & 2) std::memcpy(p, &part, 8), part = _mm_movehl_ps(part, part), p += 2;
    if (count & 1) std::memcpy(p, &part, 4);
}

FASTACT_BOTH(F, float, ps, epi32)
FASTACT_BOTH(D, double, pd, epi64)

PRIMITIVE F permute(F a, F b, F index) {
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(a, bits(index)), _mm256_permutevar8x32_ps(b, bits(index)),
                            shift_left<28>(index));
}
PRIMITIVE D permute(D a, D b, D index) {
    // Double i is the words 2i and 2i + 1.
    F even = _mm256_moveldup_ps(_mm256_castpd_ps(shift_left<1>(index)));
    F words = int_add(even, _mm256_castsi256_ps(_mm256_set1_epi64x(int64_t(1) << 32)));
    return _mm256_castps_pd(permute(_mm256_castpd_ps(a), _mm256_castpd_ps(b), words));
}

template <int bytes> PRIMITIVE F exchange(F v) {
    if constexpr (bytes == 16) return _mm256_permute2f128_ps(v, v, 1);
    else return _mm256_permute_ps(v, bytes == 8 ? 0x4e : 0xb1);
}

PRIMITIVE D widen_low(F v) { return _mm256_cvtps_pd(_mm256_castps256_ps128(v)); }
PRIMITIVE D widen_high(F v) { return _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1)); }
PRIMITIVE F narrow(D low, D high) { return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low)); }

PRIMITIVE __m128i load_128(const void* p) { return _mm_loadu_si128((const __m128i*)p); }
PRIMITIVE F load_float16(const void* p) { return _mm256_cvtph_ps(load_128(p)); }
PRIMITIVE void store_float16(void* p, F v) {
    _mm_storeu_si128((__m128i*)p, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
PRIMITIVE F load_uint16(const void* p) { return _mm256_castsi256_ps(_mm256_cvtepu16_epi32(load_128(p))); }
PRIMITIVE void store_uint16(void* p, F v) {
    __m128i low = _mm256_castsi256_si128(bits(v)), high = _mm256_extracti128_si256(bits(v), 1);
    _mm_storeu_si128((__m128i*)p, _mm_packus_epi32(low, high));
}
PRIMITIVE F load_bool(const void* p) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i*)p)));
}

PRIMITIVE void copy_to_padded(void* padded, const void* p, int bytes) { std::memcpy(padded, p, bytes); }
PRIMITIVE void copy_from_padded(void* p, const void* padded, int bytes) { std::memcpy(p, padded, bytes); }

}  // namespace native
