/* From bits to values. These are plain loops of fixed length, which compilers vectorise. */
#include "random/samplers.h"
#include "random/multiply.h"
#include "random/series.h"

#include <string.h>

enum { HALF = FH_BATCH / 2, QUARTER = FH_BATCH / 4 };

typedef union {
    _Alignas(64) uint16_t u16[FH_BATCH];
    uint32_t u32[FH_BATCH];
    uint64_t u64[FH_BATCH];
    words vectors[FH_BATCH / LANES];
} batch_bits;

/* Reads bytes_each bytes for each element, and returns the source of the batch's spare bits. */
static inline fh_bit_source read_batch(batch_bits *bits, int bytes_each, fh_rng draw, int64_t batch)
{
    fh_bit_source source = {draw, (uint64_t)batch * FH_BATCH_BLOCKS};
    FH_ISA_SYMBOL(fh_philox).read(bits, bytes_each, &source);
    return source;
}

/* From the top 52 bits, in [1, 2). */
static inline double one_to_two(uint64_t bits)
{
    return (fh_double_bits){.bits = (fh_double_bits){1.0}.bits | bits >> 12}.value;
}

/* fminf and the like are one instruction on Arm, as the conditional is on x86. */
#if defined(__aarch64__)
#define CLAMP(x, least, most)                                                                      \
    _Generic((x), float: fminf(fmaxf(x, least), most), double: fmin(fmax(x, least), most))
#else
#define AT_LEAST(x, least) ((x) > (least) ? (x) : (least))
#define CLAMP(x, least, most) (AT_LEAST(x, least) < (most) ? AT_LEAST(x, least) : (most))
#endif

typedef struct {
    float low, width, least, most;
} interval32;

static inline interval32 narrow_interval(const fh_parameters *p)
{
    return (interval32){(float)p->uniform.low, (float)p->uniform.width, (float)p->uniform.least,
                        (float)p->uniform.most};
}

static inline float place(float fraction, interval32 in)
{
    const float x = fraction * in.width + in.low;
    return CLAMP(x, in.least, in.most);
}

static void uniform16(void *restrict out, const fh_parameters *p, int64_t batch)
{
    batch_bits bits;
    read_batch(&bits, 2, p->draw, batch);
    const interval32 in = narrow_interval(p);
    float *values = out;
    for (int i = 0; i < FH_BATCH; i++)
        values[i] = place((float)bits.u16[i] * 0x1p-16F, in);
}

static void uniform24(void *restrict out, const fh_parameters *p, int64_t batch)
{
    batch_bits bits;
    read_batch(&bits, 3, p->draw, batch);
    /* Three words give their high bytes to a value each, and their low bytes to a fourth. */
    uint32_t *w = bits.u32;
    for (int i = 0; i < QUARTER; i++) {
        w[3 * QUARTER + i] = w[i] << 24 | (w[QUARTER + i] & 0xff) << 16 | (w[HALF + i] & 0xff) << 8;
    }
    const interval32 in = narrow_interval(p);
    float *values = out;
    for (int i = 0; i < FH_BATCH; i++)
        values[i] = place((float)(int32_t)(w[i] >> 8) * 0x1p-24F, in);
}

static void uniform64(void *restrict out, const fh_parameters *p, int64_t batch)
{
    batch_bits bits;
    read_batch(&bits, 8, p->draw, batch);
    const double low = p->uniform.low, width = p->uniform.width;
    const double least = p->uniform.least, most = p->uniform.most;
    double *values = out;
    for (int i = 0; i < FH_BATCH; i++) {
        const double x = (one_to_two(bits.u64[i]) - 1) * width + low;
        values[i] = CLAMP(x, least, most);
    }
}

/*
 * Box-Muller. The angle covers the quarter of the circle around the positive x axis; one more
 * bit mirrors it and another swaps the axes. Short loops let several iterations overlap.
 */
static void normal32(void *restrict out, const fh_parameters *p, int64_t batch)
{
    batch_bits bits;
    read_batch(&bits, 4, p->draw, batch);
    const float mean = (float)p->normal.mean, deviation = (float)p->normal.deviation;
    float e[HALF], s[HALF], logs[HALF], *values = out;
    for (int i = 0; i < HALF; i++)
        fh_reduce_log32(((float)(int32_t)(bits.u32[i] >> 1) + 0.5F) * 0x1p-31F, &e[i], &s[i]);
    for (int i = 0; i < HALF; i++)
        logs[i] = fh_log32(e[i], s[i]);
    for (int i = 0; i < HALF; i++) {
        const uint32_t word = bits.u32[HALF + i];
        const float angle = (float)(int32_t)word * (float)(M_PI_4 * 0x1p-31);
        const uint32_t x = (fh_float_bits){fh_cosine32(angle)}.bits ^ word << 31;
        const uint32_t y = (fh_float_bits){fh_sine32(angle)}.bits;
        const uint32_t swap = (x ^ y) & -(word >> 1 & 1);
        bits.u32[i] = x ^ swap;
        bits.u32[HALF + i] = y ^ swap;
    }
    for (int i = 0; i < HALF; i++) {
        const float radius = sqrtf(-2 * logs[i]) * deviation;
        values[i] = (fh_float_bits){.bits = bits.u32[i]}.value * radius + mean;
        values[HALF + i] = (fh_float_bits){.bits = bits.u32[HALF + i]}.value * radius + mean;
    }
}

static void normal64(void *restrict out, const fh_parameters *p, int64_t batch)
{
    batch_bits bits;
    read_batch(&bits, 8, p->draw, batch);
    const double mean = p->normal.mean, deviation = p->normal.deviation;
    double e[HALF], s[HALF], logs[HALF], *values = out;
    for (int i = 0; i < HALF; i++)
        fh_reduce_log64(one_to_two(bits.u64[i]) - (1 - 0x1p-53), &e[i], &s[i]);
    for (int i = 0; i < HALF; i++)
        logs[i] = fh_log64(e[i], s[i]);
    for (int i = 0; i < HALF; i++) {
        const uint64_t word = bits.u64[HALF + i];
        const double angle = (one_to_two(word) - 1.5) * M_PI_2;
        const uint64_t x = (fh_double_bits){fh_cosine64(angle)}.bits ^ word << 63;
        const uint64_t y = (fh_double_bits){fh_sine64(angle)}.bits;
        const uint64_t swap = (x ^ y) & -(word >> 1 & 1);
        bits.u64[i] = x ^ swap;
        bits.u64[HALF + i] = y ^ swap;
    }
    for (int i = 0; i < HALF; i++) {
        const double radius = sqrt(-2 * logs[i]) * deviation;
        values[i] = (fh_double_bits){.bits = bits.u64[i]}.value * radius + mean;
        values[HALF + i] = (fh_double_bits){.bits = bits.u64[HALF + i]}.value * radius + mean;
    }
}

/* The index of the first flag from start on that is set, or FH_BATCH. */
static inline int next_flag(const bool flags[FH_BATCH], int start)
{
    const bool *found = memchr(flags + start, true, (size_t)(FH_BATCH - start));
    return found ? (int)(found - flags) : FH_BATCH;
}

static void redraw_biased(uint32_t *values, const bool biased[FH_BATCH], const fh_parameters *p,
                          fh_bit_source spare)
{
    fh_bit_reader reader;
    fh_start_reader(&reader, spare);
    const uint64_t range = p->integers.range;
    for (int i = next_flag(biased, 0); i < FH_BATCH; i = next_flag(biased, i + 1)) {
        const uint64_t above_low = fh_scale_bits(fh_read_unbiased_bits(&reader, range), range);
        values[i] = (uint32_t)p->integers.low + (uint32_t)above_low;
    }
}

/* This and the next are Lemire's method in fewer bits, for a range that fits in them. */
static void integers16(void *restrict out, const fh_parameters *p, int64_t batch)
{
    batch_bits bits;
    const fh_bit_source spare = read_batch(&bits, 2, p->draw, batch);
    const uint16_t range = (uint16_t)p->integers.range, excess = (uint16_t)-range % range;
    const uint32_t low = (uint32_t)p->integers.low;
    uint32_t *values = out;
    bool biased[FH_BATCH];
    for (int i = 0; i < FH_BATCH; i++) {
        values[i] = low + (uint16_t)((uint32_t)bits.u16[i] * range >> 16);
        biased[i] = (uint16_t)((uint32_t)bits.u16[i] * range) < excess;
    }
    redraw_biased(values, biased, p, spare);
}

static void integers32(void *restrict out, const fh_parameters *p, int64_t batch)
{
    batch_bits bits;
    const fh_bit_source spare = read_batch(&bits, 4, p->draw, batch);
    const uint32_t range = (uint32_t)p->integers.range, excess = -range % range;
    const uint32_t low = (uint32_t)p->integers.low;
    uint32_t *values = out;
    bool biased[FH_BATCH];
    for (int v = 0; v < FH_BATCH / LANES; v++) {
        const products scaled = multiply(reorder(bits.vectors[v]), range);
        const words shifted = scaled.high + low;
        memcpy(values + v * LANES, &shifted, sizeof shifted);
        bits.vectors[v] = scaled.low;
    }
    for (int i = 0; i < FH_BATCH; i++)
        biased[i] = bits.u32[i] < excess;
    redraw_biased(values, biased, p, spare);
}

static void integers64(void *restrict out, const fh_parameters *p, int64_t batch)
{
    batch_bits bits;
    fh_bit_reader spare;
    fh_start_reader(&spare, read_batch(&bits, 8, p->draw, batch));
    const uint64_t low = (uint64_t)p->integers.low, range = p->integers.range;
    uint64_t *values = out;
    if ((range & (range - 1)) == 0) {
        for (int i = 0; i < FH_BATCH; i++)
            values[i] = low + (bits.u64[i] & (range - 1));
        return;
    }
    const uint64_t excess = -range % range;
    for (int i = 0; i < FH_BATCH; i++) {
        const unsigned __int128 scaled = (unsigned __int128)bits.u64[i] * range;
        values[i] = low + (uint64_t)(scaled >> 64);
        if (__builtin_expect((uint64_t)scaled < excess, 0))
            values[i] = low + fh_scale_bits(fh_read_unbiased_bits(&spare, range), range);
    }
}

/* A probability's first sixteen bits nearly always decide. A tie with them goes on to the rest. */
static inline bool break_tie(double probability, uint16_t head, fh_bit_reader *spare)
{
    return fh_read_bits(spare) >> 1 < (uint64_t)((probability * 0x1p16 - head) * 0x1p63);
}

static void bernoulli16(void *restrict out, const fh_parameters *p, int64_t batch)
{
    batch_bits bits;
    fh_bit_reader spare;
    fh_start_reader(&spare, read_batch(&bits, 2, p->draw, batch));
    const double probability = p->bernoulli.probability;
    const uint16_t head = probability < 1 ? (uint16_t)(probability * 0x1p16) : UINT16_MAX;
    bool tied[FH_BATCH], *values = out;
    for (int i = 0; i < FH_BATCH; i++) {
        values[i] = bits.u16[i] < head;
        tied[i] = bits.u16[i] == head;
    }
    for (int i = next_flag(tied, 0); i < FH_BATCH; i = next_flag(tied, i + 1))
        values[i] = break_tie(probability, head, &spare);
}

static void bernoulli16_each(void *restrict out, const fh_parameters *p, int64_t batch)
{
    batch_bits bits;
    fh_bit_reader spare;
    fh_start_reader(&spare, read_batch(&bits, 2, p->draw, batch));
    const float *probabilities = p->each.probabilities + batch * FH_BATCH;
    const int64_t left = p->each.count - batch * FH_BATCH;
    bool tied[FH_BATCH] = {0}, *values = out;
    for (int i = 0, count = left < FH_BATCH ? (int)left : FH_BATCH; i < count; i++) {
        const int32_t head = (int32_t)(probabilities[i] * 0x1p16F);
        values[i] = bits.u16[i] < head;
        tied[i] = bits.u16[i] == head;
    }
    for (int i = next_flag(tied, 0); i < FH_BATCH; i = next_flag(tied, i + 1))
        values[i] = break_tie(probabilities[i], bits.u16[i], &spare);
}

/* Measuring from the nearer end makes the window exactly symmetric. */
static void hann_window(void *restrict out, const fh_parameters *p, int64_t batch)
{
    const double first = (double)(batch * FH_BATCH), period = p->window.period;
    double *values = out;
    for (int i = 0; i < FH_BATCH; i++) {
        const double from_end = period / 2 - fabs(first + i - period / 2);
        /* sin(2x) = 2 sin(x) cos(x) keeps the argument within pi / 4. */
        const double sine = fh_sine64(from_end / period * M_PI_2);
        values[i] = 4 * (sine * sine) * (1 - sine * sine);
    }
}

const fh_sampler_table FH_ISA_SYMBOL(fh_samplers) = {
    .uniform16 = {uniform16, FH_FLOAT32},
    .uniform24 = {uniform24, FH_FLOAT32},
    .uniform64 = {uniform64, FH_FLOAT64},
    .normal32 = {normal32, FH_FLOAT32},
    .normal64 = {normal64, FH_FLOAT64},
    .integers16 = {integers16, FH_INT32},
    .integers32 = {integers32, FH_INT32},
    .integers64 = {integers64, FH_INT64},
    .bernoulli16 = {bernoulli16, FH_BOOL},
    .bernoulli16_each = {bernoulli16_each, FH_BOOL},
    .hann_window = {hann_window, FH_FLOAT64},
};
