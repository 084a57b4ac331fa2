/*
 * Logarithm, sine and cosine from plain arithmetic. Unlike libm's they vectorise, and round
 * alike on every host. Each is as precise as its type over the stated range.
 */
#ifndef FH_RANDOM_SERIES_H
#define FH_RANDOM_SERIES_H

#include <math.h>
#include <stdint.h>

/* A loop vectorises only if these are inlined into it. */
#define FH_SERIES static inline __attribute__((always_inline))

typedef union {
    float value;
    uint32_t bits;
} fh_float_bits;

typedef union {
    double value;
    uint64_t bits;
} fh_double_bits;

/* Taylor coefficients in x^2, of sin(x) / x, cos(x) and atanh(x) / x. */
static const double fh_sine_terms[] = {1,
                                       -1.0 / 6,
                                       1.0 / 120,
                                       -1.0 / 5040,
                                       1.0 / 362880,
                                       -1.0 / 39916800,
                                       1.0 / 6227020800,
                                       -1.0 / 1307674368000};
static const double fh_cosine_terms[] = {1,
                                         -1.0 / 2,
                                         1.0 / 24,
                                         -1.0 / 720,
                                         1.0 / 40320,
                                         -1.0 / 3628800,
                                         1.0 / 479001600,
                                         -1.0 / 87178291200,
                                         1.0 / 20922789888000};
static const double fh_atanh_terms[] = {1,        1.0 / 3,  1.0 / 5,  1.0 / 7,  1.0 / 9,
                                        1.0 / 11, 1.0 / 13, 1.0 / 15, 1.0 / 17, 1.0 / 19};

/* Even and odd terms are summed apart, which halves the chain of dependent operations. */
FH_SERIES float fh_series32(float x, const double *terms, int count)
{
    const float square = x * x;
    float sums[2];
#pragma GCC unroll 16
    for (int i = count - 1; i >= 0; i--)
        sums[i % 2] = (float)terms[i] + (i + 2 < count ? sums[i % 2] * (square * square) : -0.0F);
    return sums[0] + sums[1] * square;
}

FH_SERIES double fh_series64(double x, const double *terms, int count)
{
    const double square = x * x;
    double sums[2];
#pragma GCC unroll 16
    for (int i = count - 1; i >= 0; i--)
        sums[i % 2] = terms[i] + (i + 2 < count ? sums[i % 2] * (square * square) : -0.0);
    return sums[0] + sums[1] * square;
}

/* The sines and cosines take |x| <= pi / 4. */
FH_SERIES float fh_sine32(float x)
{
    return x * fh_series32(x, fh_sine_terms, 4);
}

FH_SERIES double fh_sine64(double x)
{
    return x * fh_series64(x, fh_sine_terms, 8);
}

FH_SERIES float fh_cosine32(float x)
{
    return fh_series32(x, fh_cosine_terms, 5);
}

FH_SERIES double fh_cosine64(double x)
{
    return fh_series64(x, fh_cosine_terms, 9);
}

/*
 * A logarithm comes in two steps, since one loop over both is too long a chain to overlap with
 * the next. A positive normal x is 2^e * m with m between sqrt(1/2) and sqrt(2), and then
 * log(x) = e log(2) + 2 atanh(s), where s = (m - 1) / (m + 1) is small.
 */
FH_SERIES void fh_reduce_log32(float x, float *e, float *s)
{
    const uint32_t one = 0x3f800000, root_half = 0x3f3504f3;
    const uint32_t shifted = (fh_float_bits){x}.bits + (one - root_half);
    const float m = (fh_float_bits){.bits = (shifted & 0x7fffff) + root_half}.value;
    *e = (float)((int32_t)(shifted >> 23) - 127);
    *s = (m - 1) / (m + 1);
}

FH_SERIES void fh_reduce_log64(double x, double *e, double *s)
{
    const uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd;
    const uint64_t shifted = (fh_double_bits){x}.bits + (one - root_half);
    const double m = (fh_double_bits){.bits = (shifted & 0xfffffffffffff) + root_half}.value;
    /* AVX2 cannot convert a 64-bit integer, so the exponent goes into the mantissa of 2^52. */
    const uint64_t exponent = (fh_double_bits){0x1p52}.bits | shifted >> 52;
    *e = (fh_double_bits){.bits = exponent}.value - (0x1p52 + 1023);
    *s = (m - 1) / (m + 1);
}

FH_SERIES float fh_log32(float e, float s)
{
    return e * (float)M_LN2 + (s + s) * fh_series32(s, fh_atanh_terms, 4);
}

FH_SERIES double fh_log64(double e, double s)
{
    return e * M_LN2 + (s + s) * fh_series64(s, fh_atanh_terms, 10);
}

#endif
