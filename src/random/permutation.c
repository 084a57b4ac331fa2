/*
 * Fisher-Yates is serial, and misses the cache at every step of a long array. So the values of a
 * long one are first dealt at random into buckets, and then each bucket is shuffled. Every order
 * is still equally likely (Rao, 1961; Sandelius, 1962).
 *
 * Value i goes to the bucket that byte i of the draw's bits names. Bucket k is shuffled with the
 * bits from block (k + 1) * 2^48 on. Stored generator states depend on this.
 */
#include "core/error.h"
#include "core/parallel.h"
#include "core/view.h"
#include "random/fill.h"
#include "random/range.h"

#include <foothill/copy.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_UNDEALT = 1 << 16, BUCKETS = 64, STRIPES = 64, RUN = 128 };

/* Keeps every bucket far below 2^32 values, as shuffle needs. */
#define LONGEST (INT64_C(1) << 36)

/*
 * Here and in the deal, a run of positions is worked out before any is written to, so that no
 * load waits for the address of an earlier store.
 */
static void shuffle(int64_t *values, int64_t count, fh_rng draw, int64_t bucket)
{
    fh_bit_reader reader;
    fh_start_reader(&reader, (fh_bit_source){draw, (uint64_t)(bucket + 1) << 48});
    for (int64_t left = count; left > 0; left -= RUN) {
        const int64_t steps = left < RUN ? left : RUN;
        uint64_t picks[RUN];
        /* One value below n (n - 1) is two independent digits, so 64 bits serve two steps. */
        for (int64_t i = 0; i < steps; i += 2) {
            const uint64_t n = (uint64_t)(left - i);
            const uint64_t bits = fh_read_unbiased_bits(&reader, n * (n - 1));
            picks[i] = fh_scale_bits(bits, n);
            picks[i + 1] = fh_scale_bits(bits * n, n - 1);
        }
        for (int64_t i = 0; i < steps; i++) {
            const int64_t held = values[picks[i]];
            values[picks[i]] = values[left - 1 - i];
            values[left - 1 - i] = held;
        }
    }
}

/* Threads deal a stripe of consecutive values each. How many there are does not change the deal. */
typedef struct {
    int64_t *values;
    int64_t count, stripe_length;
    fh_rng draw;
    /* First how many of a stripe's values go to a bucket, then where the next of them goes. */
    int64_t cursors[STRIPES][BUCKETS];
    int64_t bucket_starts[BUCKETS + 1];
} deal_job;

static inline void visit_stripe(deal_job *job, int64_t stripe, bool place)
{
    const int64_t begin = stripe * job->stripe_length;
    const int64_t length = job->count - begin;
    const int64_t end = begin + (length < job->stripe_length ? length : job->stripe_length);
    fh_bit_source source = {job->draw, (uint64_t)(begin / FH_TILE_BYTES * FH_TILE_BLOCKS)};
    int64_t cursors[BUCKETS], *values = job->values;
    memcpy(cursors, job->cursors[stripe], sizeof cursors);
    for (int64_t first = begin; first < end; first += FH_TILE_BYTES) {
        uint8_t labels[FH_TILE_BYTES];
        FH_ISA_PICK(fh_philox)->read(labels, 1, &source);
        const int64_t used = end - first < FH_TILE_BYTES ? end - first : FH_TILE_BYTES;
        int64_t places[FH_TILE_BYTES];
        for (int64_t i = 0; i < used; i++)
            places[i] = cursors[labels[i] % BUCKETS]++;
        for (int64_t i = 0; place && i < used; i++) {
            /* The hardware follows only a few streams of writes, not one for each bucket. */
            __builtin_prefetch((const char *)&values[places[i]] + 64, 1);
            values[places[i]] = first + i;
        }
    }
    memcpy(job->cursors[stripe], cursors, sizeof cursors);
}

static void count_stripes(int64_t begin, int64_t end, void *job)
{
    for (int64_t stripe = begin; stripe < end; stripe++)
        visit_stripe(job, stripe, false);
}

static void deal_stripes(int64_t begin, int64_t end, void *job)
{
    for (int64_t stripe = begin; stripe < end; stripe++)
        visit_stripe(job, stripe, true);
}

static void turn_counts_into_cursors(deal_job *job)
{
    int64_t next = 0;
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        for (int stripe = 0; stripe < STRIPES; stripe++) {
            const int64_t count = job->cursors[stripe][bucket];
            job->cursors[stripe][bucket] = next;
            next += count;
        }
        job->bucket_starts[bucket + 1] = next;
    }
}

static void shuffle_buckets(int64_t begin, int64_t end, void *opaque)
{
    const deal_job *job = opaque;
    for (int64_t bucket = begin; bucket < end; bucket++) {
        const int64_t *start = &job->bucket_starts[bucket];
        shuffle(job->values + start[0], start[1] - start[0], job->draw, bucket);
    }
}

static void permute(int64_t *values, int64_t count, fh_rng draw)
{
    if (count <= LONGEST_UNDEALT) {
        for (int64_t i = 0; i < count; i++)
            values[i] = i;
        shuffle(values, count, draw, 0);
        return;
    }
    const int64_t tiles_in_stripe = (count - 1) / (STRIPES * FH_TILE_BYTES) + 1;
    deal_job job = {values, count, tiles_in_stripe * FH_TILE_BYTES, .draw = draw};
    fh_parallel_for(STRIPES, 1, count_stripes, &job);
    turn_counts_into_cursors(&job);
    fh_parallel_for(STRIPES, 1, deal_stripes, &job);
    fh_parallel_for(BUCKETS, 1, shuffle_buckets, &job);
}

fh_status fh_random_permutation(const fh_view *dst, fh_rng draw, fh_error *err)
{
    int64_t count = 0;
    FH_TRY(fh_check_fill(dst, "a permutation", false, &count, err));
    if (count == 0)
        return FH_OK;
    if (count > LONGEST) {
        return FH_FAIL(err, FH_ERR_SHAPE, "a permutation has at most 2^36 elements, not %" PRId64,
                       count);
    }
    if ((uint64_t)count - 1 > fh_last_exact_integer(dst->dtype)) {
        return FH_FAIL(err, FH_ERR_DTYPE, "%s cannot hold every integer below %" PRId64,
                       fh_dtype_name(dst->dtype), count);
    }
    if (dst->dtype == FH_INT64 && !dst->flags && fh_view_is_contiguous(dst) &&
        (uintptr_t)dst->data % sizeof(int64_t) == 0) {
        permute(dst->data, count, draw);
        return FH_OK;
    }

    int64_t *values = malloc((size_t)count * sizeof *values);
    if (!values)
        return FH_FAIL(err, FH_ERR_NO_MEMORY, "no memory to permute %" PRId64 " elements", count);
    permute(values, count, draw);
    const fh_view src = {values, FH_INT64, dst->rank, .shape = dst->shape};
    const fh_status status = fh_copy(dst, &src, err);
    free(values);
    return status;
}
