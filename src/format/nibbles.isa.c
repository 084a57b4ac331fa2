/* Plain loops, in the forms that compilers turn into vector code. */
#include "format/nibbles.h"

/* Words are little-endian, so each byte holds a pair of values, the first in its low half. */
static bool pack(int32_t *restrict words, const int32_t *restrict values, int64_t word_count)
{
    uint8_t *bytes = (uint8_t *)words;
    uint32_t seen = 0;
    for (int64_t i = 0; i < 4 * word_count; i++) {
        const uint32_t low = (uint32_t)values[2 * i], high = (uint32_t)values[2 * i + 1];
        seen |= (low + 8) | (high + 8);
        bytes[i] = (uint8_t)((low & 15) | high << 4);
    }
    return seen < 16;
}

static void unpack(int32_t *restrict values, const int32_t *restrict words, int64_t word_count)
{
    const int8_t *bytes = (const int8_t *)words;
    for (int64_t i = 0; i < 4 * word_count; i++) {
        values[2 * i] = ((bytes[i] & 15) ^ 8) - 8;
        values[2 * i + 1] = bytes[i] >> 4;
    }
}

const fh_nibble_kernels FH_ISA_SYMBOL(fh_nibbles) = {pack, unpack};
