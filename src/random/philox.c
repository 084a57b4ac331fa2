#include "random/philox.h"

#include <string.h>

/* What torch_npu adds for each fill on the 910B. Here any step would do. */
enum { OFFSET_STEP = 12 };

fh_rng fh_rng_next(fh_rng *generator)
{
    const fh_rng draw = *generator;
    generator->offset += OFFSET_STEP;
    return draw;
}

void fh_random_bits(uint32_t *words, size_t count, fh_rng draw)
{
    fh_bit_source source = {draw, 0};
    for (size_t done = 0; done < count; done += FH_TILE_WORDS) {
        uint32_t tile[FH_TILE_WORDS];
        FH_ISA_PICK(fh_philox)->read(tile, 1, &source);
        const size_t wanted = count - done < FH_TILE_WORDS ? count - done : FH_TILE_WORDS;
        memcpy(words + done, tile, wanted * sizeof *tile);
    }
}

void fh_refill_reader(fh_bit_reader *reader)
{
    FH_ISA_PICK(fh_philox)->read(reader->values, 1, &reader->source);
    reader->left = sizeof reader->values / sizeof *reader->values;
}
