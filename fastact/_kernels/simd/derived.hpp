// Primitives made from the others, for instruction sets that have no instruction for them.
#pragma once

namespace native {

using Register = decltype(splat(real()));
constexpr int WIDTH = sizeof(Register) / sizeof(real);
constexpr int FRACTION_BITS = std::numeric_limits<real>::digits - 1;
constexpr int BIAS = std::numeric_limits<real>::max_exponent - 1;

PRIMITIVE Register pattern(lane_index word) { return splat(bit_cast<real>(word)); }
PRIMITIVE F pattern32(uint32_t word) { return splat(bit_cast<float>(word)); }
PRIMITIVE Register abs(Register v) { return bit_and(v, pattern(~lane_index(0) >> 1)); }
PRIMITIVE Register negate(Register v) { return bit_xor(v, splat(real(-0.0))); }
PRIMITIVE Register flip_sign(Register v, Register by) { return bit_xor(v, bit_and(by, splat(real(-0.0)))); }
PRIMITIVE Register as_exponent(Register v) { return shift_left<FRACTION_BITS>(v); }

#ifndef FASTACT_NATIVE_ZEROING
PRIMITIVE Register unless_zero(Register v, Register a) { return select(equal(a, splat(real(0))), splat(real(0)), v); }
#endif

// GCC would load again for each use, which is dear where the load straddles two cache lines.
PRIMITIVE Register load_once(const real* p) {
    Register v = load(p);
#if defined(__GNUC__) && defined(__AVX2__) && !defined(FASTACT_BASELINE)
    __asm__("" : "+v"(v));
#endif
    return v;
}

#ifdef FASTACT_UNFUSED
constexpr bool FUSED = false;

// Dekker's product, split by masking so that it cannot overflow, then Knuth's two-sum.
PRIMITIVE Register exact_fma(Register a, Register b, Register c) {
    Register keep = pattern(~lane_index(0) << (FRACTION_BITS + 2) / 2);
    Register a1 = bit_and(a, keep), a2 = sub(a, a1), b1 = bit_and(b, keep), b2 = sub(b, b1);
    Register product = mul(a, b), sum = add(product, c), c_part = sub(sum, product);
    Register product_error = fma(a2, b2, fma(a2, b1, fma(a1, b2, fms(a1, b1, product))));
    Register sum_error = add(sub(product, sub(sum, c_part)), sub(c, c_part));
    return add(sum, add(sum_error, product_error));
}
#else
constexpr bool FUSED = true;

PRIMITIVE Register exact_fma(Register a, Register b, Register c) { return fma(a, b, c); }
#endif

#ifdef FASTACT_NATIVE_SCALE
PRIMITIVE Register scale_moderately(Register v, Register k) { return scale(v, k); }
PRIMITIVE Register scale_down(Register v, Register k) { return scale(v, k); }
PRIMITIVE Register scale_unless_tiny(Register v, Register k) { return scale(v, k); }
#else
constexpr real INTEGER_SHIFTER = real(lane_index(1) << FRACTION_BITS);

PRIMITIVE Register scale_moderately(Register v, Register k) {
    return mul(v, shift_left<FRACTION_BITS>(add(k, splat(INTEGER_SHIFTER + BIAS))));
}
PRIMITIVE Register scale_down(Register v, Register k) {
    constexpr real lift = BIAS - 7;
    Register lifted = shift_left<FRACTION_BITS>(add(k, splat(INTEGER_SHIFTER + BIAS + lift)));
    return mul(mul(v, lifted), pattern(lane_index(BIAS - lift) << FRACTION_BITS));
}
PRIMITIVE Register scale_unless_tiny(Register v, Register k) { return scale_moderately(v, at_least(k, splat(real(-100)))); }
// Two factors, because 2^k itself may be out of range where the product is not.
PRIMITIVE Register scale(Register v, Register k) {
    Register biased = add(k, splat(INTEGER_SHIFTER + 2 * BIAS)), half = shift_right<1>(biased);
    return mul(mul(v, shift_left<FRACTION_BITS>(half)), shift_left<FRACTION_BITS>(int_sub(biased, half)));
}
PRIMITIVE Register exponent(Register v) {
    auto subnormal = less(v, splat(std::numeric_limits<real>::min()));
    Register field = shift_right<FRACTION_BITS>(select(subnormal, mul(v, splat(INTEGER_SHIFTER)), v));
    Register offset = select(subnormal, splat(INTEGER_SHIFTER + BIAS + FRACTION_BITS), splat(INTEGER_SHIFTER + BIAS));
    return sub(bit_xor(field, splat(INTEGER_SHIFTER)), offset);
}
#endif

PRIMITIVE F load_bfloat16(const void* p) { return shift_left<16>(load_uint16(p)); }
PRIMITIVE void store_bfloat16(void* p, F v) {
    F odd = bit_and(shift_right<16>(v), pattern32(1));
    F nearest_even = shift_right<16>(int_add(int_add(v, pattern32(0x7fff)), odd));
    store_uint16(p, select(equal(v, v), nearest_even, pattern32(0x7fc0)));
}

#ifndef FASTACT_NATIVE_FLOAT16
PRIMITIVE F load_float16(const void* p) {
    F half = load_uint16(p), sign = shift_left<16>(bit_and(half, pattern32(0x8000)));
    F rebased = int_add(shift_left<13>(bit_and(half, pattern32(0x7fff))), pattern32(112 << 23));
    F size = select(less(rebased, splat(0x1p-14f)), sub(add(rebased, rebased), splat(0x1p-14f)), rebased);
    return bit_xor(select(less(size, splat(65536.f)), size, int_add(size, pattern32(112 << 23))), sign);
}
PRIMITIVE void store_float16(void* p, F v) {
    F sign = bit_and(v, splat(-0.f)), size = at_most(bit_xor(v, sign), splat(65536.f));
    F binade = at_least(bit_and(size, pattern32(0x7f800000)), splat(0x1p-14f));
    // Adding 2^13 binades rounds to 11 bits, and leaves them at the bottom of the word.
    F shifter = mul(binade, splat(0x1p13f)), significand = int_sub(add(size, shifter), shifter);
    F half = int_add(int_sub(shift_right<13>(binade), pattern32(113 << 10)), significand);
    store_uint16(p, bit_xor(select(equal(v, v), half, pattern32(0x7e00)), shift_right<16>(sign)));
}
#endif

#ifndef FASTACT_NATIVE_PARTIAL
PRIMITIVE void copy_to_padded(void* padded, const void* p, int bytes) { std::memcpy(padded, p, bytes); }
PRIMITIVE void copy_from_padded(void* p, const void* padded, int bytes) { std::memcpy(p, padded, bytes); }
PRIMITIVE Register load_first(const real* p, int count) {
    real padded[WIDTH] = {};
    copy_to_padded(padded, p, count * sizeof(real));
    return load(padded);
}
PRIMITIVE void store_first(real* p, Register v, int count) {
    real padded[WIDTH];
    store(padded, v);
    copy_from_padded(p, padded, count * sizeof(real));
}
template <class M> PRIMITIVE void store_where(real* p, Register v, M mask) {
    real lanes[WIDTH], chosen[WIDTH], unused;
    store(lanes, v), store(chosen, select(mask, splat(real(1)), splat(real(0))));
    for (int i = 0; i < WIDTH; i++) std::memcpy(chosen[i] != 0 ? p + i : &unused, lanes + i, sizeof(real));
}
#endif

}  // namespace native
