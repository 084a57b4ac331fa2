/* Checks each fill's parameters, and picks the sampler that spends the fewest bits on them. */
#include "core/dtype.h"
#include "core/error.h"
#include "random/fill.h"
#include "random/range.h"

#include <foothill/copy.h>

#include <inttypes.h>
#include <math.h>

fh_status fh_random_uniform(const fh_view *dst, double low, double high, fh_rng draw, fh_error *err)
{
    int64_t count = 0;
    FH_TRY(fh_check_fill(dst, "a uniform fill", true, &count, err));
    const fh_dtype dtype = dst->dtype;
    const double largest = fh_largest_float(dtype);
    if (!(-largest <= low && low <= high && high <= largest && high - low <= largest)) {
        return FH_FAIL(err, FH_ERR_ARGUMENT,
                       "[%g, %g) is not an interval whose ends and width %s can hold", low, high,
                       fh_dtype_name(dtype));
    }

    /* Users compare with high after rounding it to the dtype, so stay below that too. */
    const double below_high = nextafter(fh_round_float(high, dtype, nearbyint), -INFINITY);
    double least = fh_round_float(low, dtype, ceil);
    double most = fh_round_float(below_high, dtype, floor);
    if (!(least <= most))
        least = most = least < high ? least : fh_round_float(low, dtype, nearbyint);

    const fh_sampler_table *samplers = FH_ISA_PICK(fh_samplers);
    const fh_sampler *sampler = dtype == FH_FLOAT64   ? &samplers->uniform64
                                : dtype == FH_FLOAT32 ? &samplers->uniform24
                                                      : &samplers->uniform16;
    fh_run_sampler(dst, count, sampler,
                   &(fh_parameters){draw, .uniform = {low, high - low, least, most}});
    return FH_OK;
}

fh_status fh_random_normal(const fh_view *dst, double mean, double deviation, fh_rng draw,
                           fh_error *err)
{
    int64_t count = 0;
    FH_TRY(fh_check_fill(dst, "a normal fill", true, &count, err));
    if (!(deviation >= 0))
        return FH_FAIL(err, FH_ERR_ARGUMENT, "the deviation must be 0 or more, not %g", deviation);
    const fh_sampler_table *samplers = FH_ISA_PICK(fh_samplers);
    fh_run_sampler(dst, count, dst->dtype == FH_FLOAT64 ? &samplers->normal64 : &samplers->normal32,
                   &(fh_parameters){draw, .normal = {mean, deviation}});
    return FH_OK;
}

/* Whether this many bits can choose among span + 1 values and reject at most one try in 256. */
static bool bits_suffice(int bits, uint64_t span)
{
    const uint64_t patterns = UINT64_C(1) << bits;
    return span < patterns - 1 && patterns % (span + 1) <= patterns / 256;
}

static const fh_sampler *integer_sampler(int64_t low, uint64_t span)
{
    const fh_sampler_table *samplers = FH_ISA_PICK(fh_samplers);
    if (low < INT32_MIN || low > INT32_MAX || span > (uint64_t)(INT32_MAX - low))
        return &samplers->integers64;
    if (bits_suffice(16, span))
        return &samplers->integers16;
    return bits_suffice(32, span) ? &samplers->integers32 : &samplers->integers64;
}

fh_status fh_random_integers(const fh_view *dst, int64_t low, uint64_t span, fh_rng draw,
                             fh_error *err)
{
    int64_t count = 0;
    FH_TRY(fh_check_fill(dst, "an integer fill", false, &count, err));
    const fh_integer_range within = fh_integers_within(dst->dtype);
    if (low < within.least || (__int128)low + span > (__int128)within.most) {
        return FH_FAIL(err, FH_ERR_ARGUMENT,
                       "%" PRId64 " to %" PRId64 " + %" PRIu64 " goes beyond %s, which spans "
                       "%" PRId64 " to %" PRIu64,
                       low, low, span, fh_dtype_name(dst->dtype), within.least, within.most);
    }
    fh_run_sampler(dst, count, integer_sampler(low, span),
                   &(fh_parameters){draw, .integers = {low, span + 1}});
    return FH_OK;
}

static fh_status check_probability(double probability, fh_error *err)
{
    if (probability >= 0 && probability <= 1)
        return FH_OK;
    return FH_FAIL(err, FH_ERR_ARGUMENT, "a probability must be from 0 to 1, not %g", probability);
}

fh_status fh_random_bernoulli(const fh_view *dst, double probability, fh_rng draw, fh_error *err)
{
    int64_t count = 0;
    FH_TRY(fh_check_fill(dst, "a Bernoulli fill", false, &count, err));
    FH_TRY(check_probability(probability, err));
    fh_run_sampler(dst, count, &FH_ISA_PICK(fh_samplers)->bernoulli16,
                   &(fh_parameters){draw, .bernoulli = {probability}});
    return FH_OK;
}

fh_status fh_random_bernoulli_each(const fh_view *dst, const float *probabilities, fh_rng draw,
                                   fh_error *err)
{
    int64_t count = 0;
    FH_TRY(fh_check_fill(dst, "a Bernoulli fill", false, &count, err));
    if (count > 0 && !probabilities)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "probabilities is NULL");
    /* A loop with no early exit vectorises. Only a failure needs to know which one is bad. */
    int all_valid = 1;
    for (int64_t i = 0; i < count; i++)
        all_valid &= (probabilities[i] >= 0) & (probabilities[i] <= 1);
    for (int64_t i = 0; !all_valid && i < count; i++)
        FH_TRY(check_probability(probabilities[i], err));
    fh_run_sampler(dst, count, &FH_ISA_PICK(fh_samplers)->bernoulli16_each,
                   &(fh_parameters){draw, .each = {probabilities, count}});
    return FH_OK;
}

fh_status fh_hann_window(const fh_view *dst, bool periodic, fh_error *err)
{
    int64_t count = 0;
    FH_TRY(fh_check_fill(dst, "a window", true, &count, err));
    if (count == 1)
        return fh_copy(dst, &(fh_view){.data = &(double){1}, .dtype = FH_FLOAT64}, err);
    fh_run_sampler(dst, count, &FH_ISA_PICK(fh_samplers)->hann_window,
                   &(fh_parameters){.window = {(double)(periodic ? count : count - 1)}});
    return FH_OK;
}
