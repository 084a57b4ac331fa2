/* The fills have the right distributions and bounds, and refuse what they cannot do. */
#include "check.h"
#include "random/series.h"

#include <float.h>

enum { COUNT = 1 << 20, BINS = 120 };

static const int64_t count = COUNT;
static uint64_t raw[COUNT];
static double values[COUNT];
static fh_rng generator = {2011, 0};

#define NEXT fh_rng_next(&generator)
#define RAW(dtype) (&(fh_view){raw, dtype, 1, .shape = &count})

#define CHECK_NEAR(actual, expected, tolerance)                                                    \
    do {                                                                                           \
        if (!(fabs((actual) - (expected)) <= (tolerance)))                                         \
            FAIL("%s is %.17g, expected %.17g", #actual, (double)(actual), (double)(expected));    \
    } while (0)

static void read_values(fh_dtype dtype)
{
    CHECK_OK(fh_copy(&(fh_view){values, FH_FLOAT64, 1, .shape = &count}, RAW(dtype), &err));
}

/* Chi-squared, within 4.5 deviations by Wilson and Hilferty's cube root. Too even fails too. */
static void check_even(const int64_t *hits, int bins)
{
    double total = 0, sum = 0;
    for (int b = 0; b < bins; b++)
        total += (double)hits[b];
    for (int b = 0; b < bins; b++)
        sum += pow((double)hits[b] - total / bins, 2) / (total / bins);
    const double variance = 2.0 / (9 * (bins - 1));
    CHECK_NEAR(cbrt(sum / (bins - 1)), 1 - variance, 4.5 * sqrt(variance));
}

/* values are fractions. Neighbours, and elements that share random bits, must be independent. */
static void check_independent_and_uniform(void)
{
    int64_t hits[BINS] = {0};
    for (int i = 0; i < COUNT; i++) {
        CHECK(values[i] >= 0 && values[i] < 1);
        hits[(int)(values[i] * BINS)]++;
    }
    check_even(hits, BINS);
    const int lags[] = {1, 32, 128, 256, 384, 512};
    for (int k = 0; k < 6; k++) {
        int64_t cells[64] = {0};
        for (int i = 0; i + lags[k] < COUNT; i++) {
            if (i / lags[k] % 2 == 0)
                cells[(int)(values[i] * 8) * 8 + (int)(values[i + lags[k]] * 8)]++;
        }
        check_even(cells, 64);
    }
}

static void uniform_is_uniform(void)
{
    for (fh_dtype dtype = FH_FLOAT32; dtype <= FH_FLOAT64; dtype++) {
        CHECK_OK(fh_random_uniform(RAW(dtype), -3, 5, NEXT, &err));
        read_values(dtype);
        for (int i = 0; i < COUNT; i++)
            values[i] = (values[i] + 3) / 8;
        check_independent_and_uniform();
    }
}

static void check_extremes(fh_dtype dtype, double low, double high, double least, double most)
{
    CHECK_OK(fh_random_uniform(RAW(dtype), low, high, NEXT, &err));
    read_values(dtype);
    double lowest = INFINITY, highest = -INFINITY;
    for (int i = 0; i < COUNT; i++) {
        lowest = fmin(lowest, values[i]);
        highest = fmax(highest, values[i]);
    }
    CHECK_NEAR(lowest, least, 0);
    CHECK_NEAR(highest, most, 0);
}

static void rounding_stays_inside_the_interval(void)
{
    check_extremes(FH_FLOAT16, 0, 1, 0, 1 - 0x1p-11);
    check_extremes(FH_BFLOAT16, 0, 1, 0, 1 - 0x1p-8);
    check_extremes(FH_FLOAT8_E4M3FN, 0, 1, 0, 1 - 0x1p-4);
    check_extremes(FH_FLOAT8_E5M2, -2, -1, -2, -1.25);
    check_extremes(FH_FLOAT16, -0x1p-20, 0, -0x1p-20, -0x1p-24);
    check_extremes(FH_BFLOAT16, 256.5, 300.5, 258, 298);
    check_extremes(FH_FLOAT32, 0x1p24, 0x1p24 + 8, 0x1p24, 0x1p24 + 6);
    check_extremes(FH_FLOAT64, 1, 1 + 4 * DBL_EPSILON, 1, 1 + 3 * DBL_EPSILON);
    check_extremes(FH_BFLOAT16, 257.9, 258.1, 258, 258);
    check_extremes(FH_BFLOAT16, 256.1, 256.2, 256, 256);
    check_extremes(FH_FLOAT32, 2, 2, 2, 2);
    check_extremes(FH_FLOAT64, -DBL_MAX, -DBL_MAX, -DBL_MAX, -DBL_MAX);
}

static void check_frequency(int64_t hits, double trials, double probability)
{
    CHECK_NEAR((double)hits, trials * probability,
               4.5 * sqrt(trials * probability * (1 - probability)));
}

static void normal_has_the_right_shape(void)
{
    for (fh_dtype dtype = FH_FLOAT32; dtype <= FH_FLOAT64; dtype++) {
        CHECK_OK(fh_random_normal(RAW(dtype), 2, 3, NEXT, &err));
        read_values(dtype);
        double moments[4] = {0};
        for (int i = 0; i < COUNT; i++) {
            const double z = (values[i] - 2) / 3;
            double power = 1.0 / COUNT;
            for (int k = 0; k < 4; k++)
                moments[k] += power *= z;
            values[i] = erfc(-z * M_SQRT1_2) / 2;
        }
        const double expected[] = {0, 1, 0, 3}, variance[] = {1, 2, 15, 96};
        for (int k = 0; k < 4; k++)
            CHECK_NEAR(moments[k], expected[k], 4.5 * sqrt(variance[k] / COUNT));
        check_independent_and_uniform();
    }
}

static void normal_has_the_right_tails(void)
{
    enum { ROUNDS = 100 };
    static float samples[COUNT];
    int64_t beyond[2][3] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        const fh_view dst = {samples, FH_FLOAT32, 1, .shape = &count};
        CHECK_OK(fh_random_normal(&dst, 0, 1, NEXT, &err));
        for (int i = 0; i < COUNT; i++) {
            for (int k = 0; k < 3 && !(fabsf(samples[i]) <= (float)(3 + k)); k++)
                beyond[samples[i] > 0][k]++;
        }
    }
    for (int k = 0; k < 6; k++)
        check_frequency(beyond[k / 3][k % 3], ROUNDS * COUNT, erfc((3 + k % 3) * M_SQRT1_2) / 2);
}

static void the_series_agree_with_libm(void)
{
    for (int i = -1000; i <= 1000; i++) {
        const double angle = i * M_PI_4 / 1000, u = exp2(-pow((i + 1000) / 2000.0, 4) * 53);
        CHECK_NEAR(fh_sine64(angle), sin(angle), DBL_EPSILON);
        CHECK_NEAR(fh_cosine64(angle), cos(angle), DBL_EPSILON);
        double e64 = 0, s64 = 0;
        fh_reduce_log64(u, &e64, &s64);
        CHECK_NEAR(fh_log64(e64, s64), log(u), 3 * DBL_EPSILON * -log(u));
        CHECK_NEAR(fh_sine32((float)angle), sin(angle), 4 * FLT_EPSILON);
        CHECK_NEAR(fh_cosine32((float)angle), cos(angle), FLT_EPSILON);
        float e32 = 0, s32 = 0;
        fh_reduce_log32((float)u, &e32, &s32);
        CHECK_NEAR(fh_log32(e32, s32), log((double)(float)u), 3 * FLT_EPSILON * -log(u) + 1e-14);
    }
}

static void integers_cover_their_range_evenly(void)
{
    for (fh_dtype dtype = FH_INT8; dtype <= FH_FLOAT64; dtype++) {
        int64_t hits[7] = {0};
        CHECK_OK(fh_random_integers(RAW(dtype), 1, 6, NEXT, &err));
        read_values(dtype);
        for (int i = 0; i < COUNT; i++) {
            CHECK(values[i] >= 1 && values[i] <= 7 && values[i] == floor(values[i]));
            hits[(int)values[i] - 1]++;
        }
        check_even(hits, 7);
    }
    const uint64_t spans[] = {120000 - 1, 1200000000 - 1, 6000000000000000000 - 1, UINT64_MAX};
    for (int k = 0; k < 4; k++) {
        const int64_t low = -1 - (int64_t)(spans[k] / 2);
        CHECK_OK(fh_random_integers(RAW(FH_INT64), low, spans[k], NEXT, &err));
        for (int i = 0; i < COUNT; i++)
            values[i] = (double)(raw[i] - (uint64_t)low) / ((double)spans[k] + 1);
        check_independent_and_uniform();
    }
}

/* Scaling the bits, with no rejection, would reach some values in one more way than the rest. */
static void check_unbiased(uint64_t range, int bits)
{
    const unsigned __int128 patterns = (unsigned __int128)1 << bits;
    int64_t favoured = 0;
    CHECK_OK(fh_random_integers(RAW(FH_INT64), 0, range - 1, NEXT, &err));
    for (int i = 0; i < COUNT; i++)
        favoured += (range - raw[i] * patterns % range) % range < patterns % range;
    check_frequency(favoured, COUNT, (double)(patterns % range) / (double)range);
}

static void integers_have_no_modulo_bias(void)
{
    /* The two narrow samplers, at ranges where they reject as often as they ever do. */
    check_unbiased(32640, 16);
    check_unbiased(2139095040, 32);
    check_unbiased(7378697629483820646, 64);
}

static int64_t count_successes(double probability)
{
    static bool flags[COUNT];
    const fh_view dst = {flags, FH_BOOL, 1, .shape = &count};
    CHECK_OK(fh_random_bernoulli(&dst, probability, NEXT, &err));
    int64_t successes = 0;
    for (int i = 0; i < COUNT; i++)
        successes += flags[i];
    return successes;
}

static void bernoulli_is_exact_even_below_its_first_bits(void)
{
    const double probabilities[] = {0, 4e-6, 0.1, 0.5, 1 - 4e-6, 1};
    for (int k = 0; k < 6; k++) {
        int64_t successes = 0;
        for (int round = 0; round < 50; round++)
            successes += count_successes(probabilities[k]);
        check_frequency(successes, 50.0 * COUNT, probabilities[k]);
    }
}

static void a_probability_for_each_element_acts_as_it_would_alone(void)
{
    static float probabilities[COUNT];
    static bool each[COUNT], alone[COUNT];
    const float choices[] = {0, 1e-5F, 0.3F, 0.99999F, 1};
    const int64_t length = COUNT - 7;
    const fh_view dst = {each, FH_BOOL, 1, .shape = &length};
    for (int k = 0; k < 5; k++) {
        /* Each stretch has a probability of its own, and the stretches end with batches. */
        for (int i = 0; i < length; i++)
            probabilities[i] = choices[(i / 4096 + k) % 5];
        const fh_rng draw = NEXT;
        CHECK_OK(fh_random_bernoulli_each(&dst, probabilities, draw, &err));
        const fh_view other = {alone, FH_BOOL, 1, .shape = &length};
        CHECK_OK(fh_random_bernoulli(&other, choices[k], draw, &err));
        for (int i = 0; i < length; i++)
            CHECK(probabilities[i] != choices[k] || each[i] == alone[i]);
    }
    probabilities[length - 1] = NAN;
    CHECK_FAILS(fh_random_bernoulli_each(&dst, probabilities, NEXT, &err), FH_ERR_ARGUMENT, "nan");
}

static void every_short_permutation_is_equally_likely(void)
{
    for (int64_t n = 4, orders = 24; n <= 5; orders *= ++n) {
        int64_t hits[120] = {0}, order[5];
        for (int trial = 0; trial < 60000; trial++) {
            const fh_view dst = {order, FH_INT64, 1, .shape = &n};
            CHECK_OK(fh_random_permutation(&dst, NEXT, &err));
            int64_t rank = 0;
            for (int i = 0; i < n; i++) {
                rank *= n - i;
                for (int j = i + 1; j < n; j++)
                    rank += order[j] < order[i];
            }
            hits[rank]++;
        }
        check_even(hits, (int)orders);
    }
}

static void long_permutations_are_whole_and_mixed(void)
{
    const int64_t lengths[] = {65536, 65537, COUNT - 3};
    for (int k = 0; k < 3; k++) {
        const int64_t n = lengths[k];
        CHECK_OK(fh_random_permutation(&(fh_view){raw, FH_INT64, 1, .shape = &n}, NEXT, &err));
        bool *seen = calloc((size_t)n, 1);
        int64_t ascents = 0;
        double covariance = 0;
        for (int64_t i = 0; i < n; i++) {
            CHECK(raw[i] < (uint64_t)n && !seen[raw[i]]);
            seen[raw[i]] = true;
            ascents += i > 0 && raw[i] > raw[i - 1];
            covariance += ((double)i / (double)n - 0.5) * ((double)raw[i] / (double)n - 0.5);
        }
        CHECK_NEAR((double)ascents, (double)(n - 1) / 2, 4.5 * sqrt((double)(n + 1) / 12));
        CHECK_NEAR(covariance, 0, 4.5 * sqrt((double)n) / 12);
        free(seen);
    }
}

static void the_window_is_hann_and_symmetric(void)
{
    const int64_t lengths[] = {0, 1, 2, 5, 400, 1025, 70001};
    for (int k = 0; k < 14; k++) {
        const int64_t n = lengths[k / 2], period = k % 2 ? n : n - 1;
        CHECK_OK(fh_hann_window(&(fh_view){values, FH_FLOAT64, 1, .shape = &n}, k % 2, &err));
        for (int64_t i = 0; i < n; i++) {
            const double hann = 0.5 - 0.5 * cos(2 * M_PI * (double)i / (double)period);
            CHECK_NEAR(values[i], n == 1 ? 1 : hann, 2e-15);
            CHECK(values[i] <= 1 && (i == 0 || values[i] == values[period - i]));
        }
    }
}

static void the_mask_multiplies_in_place_or_not(void)
{
    enum { LENGTH = 70001 };
    static bool mask[LENGTH];
    static double source[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        mask[i] = i % 3 != 0;
        source[i] = i == 3 ? NAN : (double)(i % 7 - 3);
    }
    const int64_t length = LENGTH;
    for (fh_dtype dtype = FH_FLOAT8_E4M3FN; dtype <= FH_FLOAT64; dtype++) {
        const fh_view typed = {raw, dtype, 1, .shape = &length};
        CHECK_OK(fh_copy(&typed, &(fh_view){source, FH_FLOAT64, 1, .shape = &length}, &err));
        CHECK_OK(fh_apply_mask(values, raw, mask, LENGTH, dtype, 2, &err));
        CHECK_OK(fh_apply_mask(raw, raw, mask, LENGTH, dtype, 2, &err));
        CHECK(memcmp(raw, values, LENGTH * fh_dtype_size(dtype)) == 0);
        read_values(dtype);
        for (int i = 0; i < LENGTH; i++)
            CHECK(i == 3 ? isnan(values[i]) : values[i] == source[i] * mask[i] * 2);
    }
}

static void bad_requests_are_refused_and_write_nothing(void)
{
    raw[0] = 77;
    CHECK_FAILS(fh_random_uniform(RAW(FH_INT32), 0, 1, NEXT, &err), FH_ERR_DTYPE, "int32");
    CHECK_FAILS(fh_random_uniform(RAW(FH_FLOAT32), 1, 0, NEXT, &err), FH_ERR_ARGUMENT, "[1, 0)");
    CHECK_FAILS(fh_random_uniform(RAW(FH_FLOAT32), 0, NAN, NEXT, &err), FH_ERR_ARGUMENT, "nan");
    CHECK_FAILS(fh_random_uniform(RAW(FH_FLOAT16), -4e4, 4e4, NEXT, &err), FH_ERR_ARGUMENT,
                "float16");
    CHECK_FAILS(fh_random_normal(RAW(FH_COMPLEX64), 0, 1, NEXT, &err), FH_ERR_DTYPE, "complex64");
    CHECK_FAILS(fh_random_normal(RAW(FH_FLOAT32), 0, -1, NEXT, &err), FH_ERR_ARGUMENT, "-1");
    CHECK_FAILS(fh_random_normal(NULL, 0, 1, NEXT, &err), FH_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(fh_random_integers(RAW(FH_UINT8), 1, 255, NEXT, &err), FH_ERR_ARGUMENT, "0 to 255");
    CHECK_FAILS(fh_random_integers(RAW(FH_UINT64), -1, 1, NEXT, &err), FH_ERR_ARGUMENT, "uint64");
    CHECK_FAILS(fh_random_integers(RAW(FH_INT64), 0, UINT64_MAX, NEXT, &err), FH_ERR_ARGUMENT,
                "int64");
    CHECK_FAILS(fh_random_bernoulli(RAW(FH_OPAQUE(2)), 0.5, NEXT, &err), FH_ERR_DTYPE, "opaque");
    CHECK_FAILS(fh_random_bernoulli(RAW(FH_BOOL), 1.5, NEXT, &err), FH_ERR_ARGUMENT, "1.5");
    CHECK_FAILS(fh_random_permutation(RAW(FH_FLOAT16), NEXT, &err), FH_ERR_DTYPE, "float16");
    CHECK_FAILS(fh_hann_window(RAW(FH_INT8), true, &err), FH_ERR_DTYPE, "int8");
    CHECK_FAILS(fh_apply_mask(raw, raw, NULL, 1, FH_FLOAT32, 1, &err), FH_ERR_ARGUMENT, "mask");
    const fh_view expanded = {raw, FH_FLOAT32, 1, &count, (int64_t[]){0}, 0};
    CHECK_FAILS(fh_random_normal(&expanded, 0, 1, NEXT, &err), FH_ERR_OVERLAP, "stride 0");
    CHECK_EQ(raw[0], 77);
}

int main(void)
{
    RUN(uniform_is_uniform);
    RUN(rounding_stays_inside_the_interval);
    RUN(normal_has_the_right_shape);
    RUN(normal_has_the_right_tails);
    RUN(the_series_agree_with_libm);
    RUN(integers_cover_their_range_evenly);
    RUN(integers_have_no_modulo_bias);
    RUN(bernoulli_is_exact_even_below_its_first_bits);
    RUN(a_probability_for_each_element_acts_as_it_would_alone);
    RUN(every_short_permutation_is_equally_likely);
    RUN(long_permutations_are_whole_and_mixed);
    RUN(bad_requests_are_refused_and_write_nothing);
    for (fh_isa isa = 0; isa < FH_ISA_COUNT && fh_cap_isa(isa) == isa; isa++) {
        RUN(the_window_is_hann_and_symmetric);
        RUN(the_mask_multiplies_in_place_or_not);
    }
}
