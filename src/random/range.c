#include "random/range.h"

#include "core/dtype.h"

#include <float.h>
#include <math.h>

/* As the macros of float.h, for each floating dtype. */
static const struct {
    int digits, min_exponent;
    double largest;
} floats[FH_DTYPE_COUNT] = {
    [FH_FLOAT8_E4M3FN] = {4, -5, 448},
    [FH_FLOAT8_E5M2] = {3, -13, 57344},
    [FH_FLOAT16] = {11, -13, 65504},
    [FH_BFLOAT16] = {8, FLT_MIN_EXP, 0x1.fep127},
    [FH_FLOAT32] = {FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX},
    [FH_FLOAT64] = {DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX},
};

static const fh_integer_range integers[FH_DTYPE_COUNT] = {
    [FH_BOOL] = {0, 1},
    [FH_INT8] = {INT8_MIN, INT8_MAX},
    [FH_UINT8] = {0, UINT8_MAX},
    [FH_INT16] = {INT16_MIN, INT16_MAX},
    [FH_UINT16] = {0, UINT16_MAX},
    [FH_INT32] = {INT32_MIN, INT32_MAX},
    [FH_UINT32] = {0, UINT32_MAX},
    [FH_INT64] = {INT64_MIN, INT64_MAX},
    [FH_UINT64] = {0, UINT64_MAX},
};

fh_integer_range fh_integers_within(fh_dtype dtype)
{
    if (fh_dtypes[dtype].kind != FH_KIND_FLOAT)
        return integers[dtype];
    const double largest = floats[dtype].largest;
    return largest < 0x1p63 ? (fh_integer_range){-(int64_t)largest, (uint64_t)largest}
                            : integers[FH_INT64];
}

uint64_t fh_last_exact_integer(fh_dtype dtype)
{
    return fh_dtypes[dtype].kind == FH_KIND_FLOAT ? UINT64_C(1) << floats[dtype].digits
                                                  : integers[dtype].most;
}

double fh_largest_float(fh_dtype dtype)
{
    return floats[dtype].largest;
}

double fh_round_float(double x, fh_dtype dtype, double (*round)(double))
{
    int exponent = 0;
    (void)frexp(x, &exponent);
    if (exponent < floats[dtype].min_exponent)
        exponent = floats[dtype].min_exponent;
    const double spacing = ldexp(1, exponent - floats[dtype].digits);
    return round(x / spacing) * spacing;
}
