/** Random fills and permutations, and the Hann window. */
#ifndef FOOTHILL_RANDOM_H
#define FOOTHILL_RANDOM_H

#include <foothill/view.h>

FH_BEGIN_DECLS

/**
 * Names one draw, of any size, from the Philox4x32-10 generator.
 *
 * A drawn value depends only on the seed, the offset, the call's parameters and dtype, and the
 * element's row-major index: never on strides, the instruction set, threads or the release.
 * Draws that differ in seed or offset are independent. None is fit for cryptography.
 */
typedef struct {
    uint64_t seed;
    uint64_t offset;
} fh_rng;

/** Returns the generator's next draw and moves it on. Callers that share one must lock it. */
FH_API fh_rng fh_rng_next(fh_rng *generator);

/** Writes a draw's raw bits. */
FH_API void fh_random_bits(uint32_t *words, size_t count, fh_rng draw);

/*
 * The fills take any strided view and touch no other byte. They return FH_ERR_DTYPE for a dtype
 * that they do not name, FH_ERR_ARGUMENT for a parameter outside its range, and FH_ERR_OVERLAP if
 * dst has stride 0 in a dimension larger than 1.
 */

/**
 * Fills a floating view from [low, high). Rounding to its dtype never leaves that interval.
 *
 * The dtype must hold low, high and their difference. If none of its values lies in the
 * interval, every element is the one nearest to low.
 */
FH_API FH_NODISCARD fh_status fh_random_uniform(const fh_view *dst, double low, double high,
                                                fh_rng draw, fh_error *err);

/** Fills a floating view. Tails reach 6.6 deviations, or 8.5 in float64. */
FH_API FH_NODISCARD fh_status fh_random_normal(const fh_view *dst, double mean, double deviation,
                                               fh_rng draw, fh_error *err);

/**
 * Fills a bool, integer or floating view from low to low + span, both included, with no bias.
 *
 * Both ends must be within the dtype's range. A floating dtype rounds what it cannot hold.
 */
FH_API FH_NODISCARD fh_status fh_random_integers(const fh_view *dst, int64_t low, uint64_t span,
                                                 fh_rng draw, fh_error *err);

/** Fills a bool, integer or floating view with 1 at this probability, and otherwise with 0. */
FH_API FH_NODISCARD fh_status fh_random_bernoulli(const fh_view *dst, double probability,
                                                  fh_rng draw, fh_error *err);

/**
 * As fh_random_bernoulli, with a probability for each element.
 *
 * probabilities lists them in row-major order, and does not overlap dst.
 */
FH_API FH_NODISCARD fh_status fh_random_bernoulli_each(const fh_view *dst,
                                                       const float *probabilities, fh_rng draw,
                                                       fh_error *err);

/**
 * Fills a view of n elements with 0 to n - 1, every order being equally likely.
 *
 * Its dtype must hold those values exactly. Unless it is row-major int64, this takes 8 n bytes
 * of temporary memory and can return FH_ERR_NO_MEMORY.
 */
FH_API FH_NODISCARD fh_status fh_random_permutation(const fh_view *dst, fh_rng draw, fh_error *err);

/**
 * Fills a floating view of n elements with sin^2(pi i / period), or with 1 if n is 1.
 *
 * The period is n if periodic, and otherwise n - 1.
 */
FH_API FH_NODISCARD fh_status fh_hann_window(const fh_view *dst, bool periodic, fh_error *err);

/**
 * Dropout's product, for its output and for its gradient: dst[i] = src[i] * mask[i] * scale.
 *
 * dst and src are aligned arrays of count elements of a floating dtype, and are the same or
 * disjoint. Dtypes narrower than float32 are multiplied in float32.
 */
FH_API FH_NODISCARD fh_status fh_apply_mask(void *dst, const void *src, const bool *mask,
                                            int64_t count, fh_dtype dtype, double scale,
                                            fh_error *err);

FH_END_DECLS

#endif
