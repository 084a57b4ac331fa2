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

INLINE uint32_t narrow(float value, small_float f)
{
    const int width = f.exponent_bits + f.mantissa_bits, shift = MANTISSA_BITS - f.mantissa_bits;
    const int32_t all_ones = (1 << width) - 1;
    const int32_t highest =
        f.has_infinity ? all_ones >> f.mantissa_bits << f.mantissa_bits : all_ones - 1;
    const int32_t smallest_normal = (BIAS + 2 - (1 << (f.exponent_bits - 1))) << MANTISSA_BITS;
    const int32_t limit = (highest << shift) + smallest_normal - (1 << MANTISSA_BITS);

    const int32_t magnitude = (int32_t)(bits_of(value) & MAGNITUDE);
    const int32_t clamped = magnitude < limit ? magnitude : limit;
    const int32_t binade = (clamped > smallest_normal ? clamped : smallest_normal) & INFINITE;
    /* Adding a value whose last place is one step of the format makes the hardware round. */
    const uint32_t sum = bits_of(float_of(clamped) + float_of(binade + (shift << MANTISSA_BITS)));
    const uint32_t rounded = sum + ((uint32_t)(binade - smallest_normal) >> shift);
    const uint32_t nan = -(uint32_t)(magnitude > INFINITE);
    return ((rounded | nan) & all_ones) | bits_of(value) >> 31 << width;
}

INLINE uint32_t narrow_to_bfloat16(float value)
{
    const uint32_t bits = bits_of(value), nan = -(uint32_t)(value != value);
    return ((bits + 0x7fff + (bits >> 16 & 1)) | nan) >> 16;
}

INLINE float widen_float16(uint32_t bits)
{
    enum { SHIFT = 13, ONE = 1 << MANTISSA_BITS, SMALLEST_NORMAL = (BIAS - 14) << MANTISSA_BITS };
    const int32_t magnitude = (int32_t)(bits & 0x7fff) << SHIFT;
    const float subnormal = float_of(magnitude + SMALLEST_NORMAL) - float_of(SMALLEST_NORMAL);
    const uint32_t finite =
        magnitude < ONE ? bits_of(subnormal) : (uint32_t)(magnitude + SMALLEST_NORMAL - ONE);
    return float_of(finite | (magnitude >= 0x7c00 << SHIFT ? INFINITE : 0) | bits >> 15 << 31);
}

/* The float16 that is 256 times smaller, which has the same digits even if they are subnormal. */
INLINE uint16_t shrink_e4m3fn(uint8_t bits)
{
    const uint16_t moved = (uint16_t)((uint16_t)(int8_t)bits << 7) & 0xbf80;
    return moved | ((uint16_t)((moved & 0x3f80) + 0x80) & 0x4000);
}

#endif
