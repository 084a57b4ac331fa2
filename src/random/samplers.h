/*
 * A fill is cut, in row-major order, into batches. Batch k reads the draw's bits from block
 * k * FH_BATCH_BLOCKS on, so it can be made alone and may use more bits when it rejects some.
 *
 * Stored generator states depend on every sampler's arithmetic.
 */
#ifndef FH_RANDOM_SAMPLERS_H
#define FH_RANDOM_SAMPLERS_H

#include "random/philox.h"

/* A batch that spends n bytes on each element reads n tiles. */
enum { FH_BATCH = FH_TILE_BYTES, FH_BATCH_BLOCKS = 1 << 16 };

typedef struct {
    fh_rng draw;
    union {
        struct {
            double low, width;
            double least, most; /* the result is clamped to these */
        } uniform;
        struct {
            double mean, deviation;
        } normal;
        struct {
            int64_t low;
            uint64_t range; /* how many values; 0 stands for 2^64 */
        } integers;
        struct {
            double probability;
        } bernoulli;
        struct {
            const float *probabilities;
            int64_t count;
        } each;
        struct {
            double period;
        } window;
    };
} fh_parameters;

typedef struct {
    /* Writes FH_BATCH elements to out, which is aligned for dtype. */
    void (*run)(void *restrict out, const fh_parameters *parameters, int64_t batch);
    fh_dtype dtype;
} fh_sampler;

/* A number in a name is the random bits spent on each element. */
typedef struct {
    fh_sampler uniform16, uniform24, uniform64;
    fh_sampler normal32, normal64;
    fh_sampler integers16, integers32, integers64;
    fh_sampler bernoulli16, bernoulli16_each;
    fh_sampler hann_window;
} fh_sampler_table;

FH_ISA_DECLARE(fh_sampler_table, fh_samplers);

#endif
