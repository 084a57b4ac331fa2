/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), with one block in each vector lane. */

/* These passes undo the interleaving of the chains below, which costs a third of the speed. */
#if !defined(__clang__)
#pragma GCC optimize("no-tree-ter", "no-tree-reassoc")
#endif

#include "random/philox.h"
#include "random/multiply.h"

#include <string.h>

enum {
    ROUNDS = 10,
    /* Independent vectors in flight, to hide the latency of a round. At most a tile. */
    CHAINS = 4 * LANES <= FH_TILE_BLOCKS ? 4 : FH_TILE_BLOCKS / LANES,
};

#define IN_ORDER(q) (q), (q) + 1, (q) + 2, (q) + 3

/*
 * Words 2 and 3 are kept reordered. A round moves each product to the other pair of words, so
 * the permutation in multiply is exactly the one needed, and no round has to undo it.
 */
typedef struct {
    words w0, w1, w2, w3;
} blocks;

static inline blocks mix(blocks in, uint64_t seed, uint32_t round)
{
    const uint32_t key0 = (uint32_t)seed + round * 0x9e3779b9U;
    const uint32_t key1 = (uint32_t)(seed >> 32) + round * 0xbb67ae85U;
    const products first = multiply(in.w0, 0xd2511f53U);
    const products second = multiply(in.w2, 0xcd9e8d57U);
    return (blocks){second.high ^ (in.w1 ^ key0), second.low, first.high ^ (in.w3 ^ key1),
                    first.low};
}

static inline void store_plane(char *first_word, int plane, words x)
{
    memcpy(first_word + sizeof(uint32_t) * FH_TILE_BLOCKS * plane, &x, sizeof x);
}

static void read_tiles(void *bits, int tiles, fh_bit_source *source)
{
    const fh_rng draw = source->draw;
    const words zero = {0};
    blocks counter = {(words){EACH_QUAD(IN_ORDER)} + (uint32_t)source->block,
                      zero + (uint32_t)(source->block >> 32), zero + (uint32_t)draw.offset,
                      zero + (uint32_t)(draw.offset >> 32)};
    const size_t count = (size_t)tiles * FH_TILE_BLOCKS;
    source->block += count;

    for (size_t first = 0; first < count; first += CHAINS * LANES) {
        blocks chain[CHAINS];
        for (int c = 0; c < CHAINS; c++, counter.w0 += LANES)
            chain[c] = counter;
#pragma GCC unroll 10
        for (uint32_t round = 0; round < ROUNDS; round++) {
            for (int c = 0; c < CHAINS; c++)
                chain[c] = mix(chain[c], draw.seed, round);
        }
        char *out = (char *)bits + first / FH_TILE_BLOCKS * FH_TILE_BYTES +
                    first % FH_TILE_BLOCKS * sizeof(uint32_t);
        for (int c = 0; c < CHAINS; c++, out += sizeof(words)) {
            store_plane(out, 0, chain[c].w0);
            store_plane(out, 1, chain[c].w1);
            store_plane(out, 2, reorder(chain[c].w2));
            store_plane(out, 3, reorder(chain[c].w3));
        }
    }
}

const fh_philox_kernel FH_ISA_SYMBOL(fh_philox) = {read_tiles};
