/*
 * Floats of 16 and 8 bits, to and from float32, rounding to the nearest and ties to even. There
 * are no branches, so that loops over them vectorise, and no arithmetic on subnormal float32
 * values that matters, so that flushing those to zero changes nothing.
 */
#ifndef FH_KERNELS_SMALL_FLOAT_H
#define FH_KERNELS_SMALL_FLOAT_H

#include "kernels/vector.h"

typedef struct {
    int exponent_bits, mantissa_bits;
    bool has_infinity; /* if not, only all ones is NaN, and overflow gives the largest value */
} small_float;

static const small_float FLOAT16 = {5, 10, true}, E5M2 = {5, 2, true}, E4M3FN = {4, 3, false};

enum { MANTISSA_BITS = 23, BIAS = 127, INFINITE = 0x7f800000, MAGNITUDE = 0x7fffffff };

INLINE uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE uint32_t shift_rounding(uint32_t bits, int shift)
{
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

/* The float32 bits of the format's smallest normal value. */
INLINE int32_t smallest_normal(small_float f)
{
    return (BIAS + 2 - (1 << (f.exponent_bits - 1))) << MANTISSA_BITS;
}

/* The format's lowest bits that are infinite or NaN. */
INLINE int32_t first_special(small_float f)
{
    const int32_t all_ones = (1 << (f.exponent_bits + f.mantissa_bits)) - 1;
    return f.has_infinity ? all_ones >> f.mantissa_bits << f.mantissa_bits : all_ones;
}

INLINE float widen(uint32_t bits, small_float f)
{
    const int width = f.exponent_bits + f.mantissa_bits, shift = MANTISSA_BITS - f.mantissa_bits;
    const int32_t magnitude = (int32_t)(bits << (32 - width) >> (32 - width - shift));
    const int32_t smallest = smallest_normal(f), one = 1 << MANTISSA_BITS;
    const uint32_t subnormal = bits_of(float_of(magnitude + smallest) - float_of(smallest));
    const uint32_t finite = magnitude < one ? subnormal : (uint32_t)(magnitude + smallest - one);
    const uint32_t special = magnitude >= first_special(f) << shift ? INFINITE : 0;
    return float_of(finite | special | bits >> width << 31);
}

INLINE uint32_t narrow(float value, small_float f)
{
    const int width = f.exponent_bits + f.mantissa_bits, shift = MANTISSA_BITS - f.mantissa_bits;
    const int32_t magnitude = (int32_t)(bits_of(value) & MAGNITUDE), smallest = smallest_normal(f);
    const int32_t rebias = smallest - (1 << MANTISSA_BITS);
    const int32_t limit = ((first_special(f) - !f.has_infinity) << shift) + rebias;
    const uint32_t normal = shift_rounding((magnitude < limit ? magnitude : limit) - rebias, shift);
    /* Adding a value whose last place is the format's smallest step makes the hardware round. */
    const uint32_t anchor = smallest + (shift << MANTISSA_BITS);
    const uint32_t subnormal = bits_of(float_of(magnitude) + float_of(anchor)) - anchor;
    const uint32_t nan = magnitude > INFINITE ? (1U << width) - 1 : 0;
    return (magnitude < smallest ? subnormal : normal) | nan | bits_of(value) >> 31 << width;
}

INLINE float widen_bfloat16(uint32_t bits)
{
    return float_of(bits << 16);
}

INLINE uint32_t narrow_bfloat16(float value)
{
    return __builtin_isnan(value) ? 0x7fc0 : shift_rounding(bits_of(value), 16);
}

#endif
