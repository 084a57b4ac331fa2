/* What a cast means, one value at a time, in arithmetic that shares nothing with the kernels. */
#ifndef FH_TESTS_CAST_MODEL_H
#define FH_TESTS_CAST_MODEL_H

#include "check.h"
#include "core/dtype.h"

#include <math.h>

typedef struct {
    int exponent_bits, mantissa_bits;
    bool has_infinity;
} small_float;

static inline small_float small_float_of(fh_dtype dtype)
{
    switch (dtype) {
    case FH_FLOAT8_E4M3FN:
        return (small_float){4, 3, false};
    case FH_FLOAT8_E5M2:
        return (small_float){5, 2, true};
    case FH_FLOAT16:
        return (small_float){5, 10, true};
    default:
        return (small_float){8, 7, true};
    }
}

static inline double decode_small(uint64_t bits, small_float f)
{
    const int width = f.exponent_bits + f.mantissa_bits, bias = (1 << (f.exponent_bits - 1)) - 1;
    const int magnitude = (int)bits & ((1 << width) - 1), one = 1 << f.mantissa_bits;
    const int exponent = magnitude / one, mantissa = magnitude % one;
    double value = exponent ? ldexp(one + mantissa, exponent - bias - f.mantissa_bits)
                            : ldexp(mantissa, 1 - bias - f.mantissa_bits);
    if (exponent == 2 * bias + 1 && (f.has_infinity || mantissa == one - 1))
        value = mantissa ? NAN : INFINITY;
    return bits >> width ? -value : value;
}

static inline uint64_t encode_small(float value, small_float f)
{
    const int width = f.exponent_bits + f.mantissa_bits, bias = (1 << (f.exponent_bits - 1)) - 1;
    const uint64_t sign = (uint64_t)(signbit(value) != 0) << width, nan = (1U << width) - 1;
    const uint64_t largest = f.has_infinity ? nan >> f.mantissa_bits << f.mantissa_bits : nan - 1;
    if (!isfinite(value))
        return sign | (isnan(value) ? nan : largest);
    const int exponent = value == 0 || ilogbf(value) < 1 - bias ? 1 - bias : ilogbf(value);
    const double steps = nearbyint(ldexp(fabsf(value), f.mantissa_bits - exponent));
    const uint64_t bits = ((uint64_t)(exponent + bias - 1) << f.mantissa_bits) + (uint64_t)steps;
    return sign | (bits < largest ? bits : largest);
}

/* long double holds every value of every real dtype. */
static inline long double read_real(const void *src, fh_dtype dtype)
{
    union {
        uint64_t bits;
        float f32;
        double f64;
    } in = {0};
    memcpy(&in, src, fh_dtypes[dtype].size);
    switch (dtype) {
    case FH_BOOL:
        return in.bits != 0;
    case FH_INT8:
        return (int8_t)in.bits;
    case FH_INT16:
        return (int16_t)in.bits;
    case FH_INT32:
        return (int32_t)in.bits;
    case FH_INT64:
        return (int64_t)in.bits;
    case FH_FLOAT32:
        return in.f32;
    case FH_FLOAT64:
        return in.f64;
    default:
        if (fh_dtypes[dtype].kind == FH_KIND_INTEGER)
            return in.bits;
        return decode_small(in.bits, small_float_of(dtype));
    }
}

static inline void write_real(void *dst, fh_dtype dtype, long double value, bool exact, bool negate)
{
    union {
        uint64_t bits;
        float f32;
        double f64;
    } out = {0};
    if (fh_dtypes[dtype].kind == FH_KIND_INTEGER) {
        if (value >= 0x1p63L && value < 0x1p64L && (exact || dtype == FH_UINT64))
            out.bits = (uint64_t)value;
        else
            out.bits = (uint64_t)(fabsl(value) < 0x1p63L ? (int64_t)value : INT64_MIN);
        out.bits = negate ? -out.bits : out.bits;
    } else if (dtype == FH_FLOAT64) {
        out.f64 = (double)(negate ? -value : value);
    } else {
        out.f32 = (float)(negate ? -value : value);
        if (dtype != FH_FLOAT32)
            out.bits = encode_small(out.f32, small_float_of(dtype));
    }
    memcpy(dst, &out, fh_dtypes[dtype].size);
}

static inline void model_cast(void *dst, fh_dtype to, const void *src, fh_dtype from,
                              uint32_t flags)
{
    if (!fh_is_numeric(to) ||
        (to == from && !(flags & FH_VIEW_NEGATE) && (!flags || !fh_is_complex(to)))) {
        memcpy(dst, src, fh_dtype_size(to));
        return;
    }
    const fh_dtype in = fh_dtypes[from].real, out = fh_dtypes[to].real;
    const long double real = read_real(src, in);
    const long double imag =
        fh_is_complex(from) ? read_real((const char *)src + fh_dtypes[in].size, in) : 0;
    const bool negate = flags & FH_VIEW_NEGATE, conjugate = flags & FH_VIEW_CONJUGATE;
    if (to == FH_BOOL) {
        *(uint8_t *)dst = real != 0 || imag != 0;
        return;
    }
    write_real(dst, out, real, fh_dtypes[from].kind == FH_KIND_INTEGER, negate);
    if (fh_is_complex(to))
        write_real((char *)dst + fh_dtypes[out].size, out, imag, false, negate != conjugate);
}

/* Whether two items are the same bits, or NaN in the same places. */
static inline bool same_item(const char *a, const char *b, fh_dtype dtype)
{
    if (memcmp(a, b, fh_dtype_size(dtype)) == 0)
        return true;
    if (!fh_is_numeric(dtype))
        return false;
    const fh_dtype real = fh_dtypes[dtype].real;
    const size_t half = fh_dtype_size(real);
    if (fh_is_complex(dtype))
        return same_item(a, b, real) && same_item(a + half, b + half, real);
    return isnan(read_real(a, real)) && isnan(read_real(b, real));
}

#endif
