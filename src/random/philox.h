/*
 * A draw's bits. Block b is Philox4x32-10 of the counter (b, offset) under the key seed, each
 * split low word first. Blocks are stored in tiles, so that vectors of any width need no
 * transpose: first word 0 of 32 consecutive blocks, then their word 1, and so on.
 *
 * Stored generator states depend on this order.
 */
#ifndef FH_RANDOM_PHILOX_H
#define FH_RANDOM_PHILOX_H

#include "core/isa.h"

#include <foothill/random.h>

enum { FH_TILE_BLOCKS = 32, FH_TILE_WORDS = 4 * FH_TILE_BLOCKS, FH_TILE_BYTES = 4 * FH_TILE_WORDS };

/* A position in a draw's bits. */
typedef struct {
    fh_rng draw;
    uint64_t block; /* a multiple of FH_TILE_BLOCKS */
} fh_bit_source;

typedef struct {
    /* Writes the source's next tiles, which must not cross a multiple of 2^32 blocks. */
    void (*read)(void *bits, int tiles, fh_bit_source *source);
} fh_philox_kernel;

FH_ISA_DECLARE(fh_philox_kernel, fh_philox);

/* Hands out a source's bits 64 at a time. */
typedef struct {
    fh_bit_source source;
    int left;
    uint64_t values[FH_TILE_BYTES / sizeof(uint64_t)];
} fh_bit_reader;

static inline void fh_start_reader(fh_bit_reader *reader, fh_bit_source source)
{
    reader->source = source;
    reader->left = 0;
}

void fh_refill_reader(fh_bit_reader *reader);

static inline uint64_t fh_read_bits(fh_bit_reader *reader)
{
    if (reader->left == 0)
        fh_refill_reader(reader);
    return reader->values[--reader->left];
}

/*
 * Lemire's method: the high half of bits * range is a value below range, and is unbiased unless
 * the low half is below 2^64 mod range.
 */
static inline bool fh_is_biased(uint64_t bits, uint64_t range)
{
    const uint64_t low_half = bits * range;
    return __builtin_expect(low_half < range, 0) && low_half < -range % range;
}

static inline uint64_t fh_scale_bits(uint64_t bits, uint64_t range)
{
    return (uint64_t)((unsigned __int128)bits * range >> 64);
}

static inline uint64_t fh_read_unbiased_bits(fh_bit_reader *reader, uint64_t range)
{
    uint64_t bits = fh_read_bits(reader);
    while (fh_is_biased(bits, range))
        bits = fh_read_bits(reader);
    return bits;
}

#endif
