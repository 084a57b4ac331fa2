/* The loops under fh_int4_pack and fh_int4_unpack, for each instruction set. */
#ifndef FH_FORMAT_NIBBLES_H
#define FH_FORMAT_NIBBLES_H

#include "core/isa.h"

typedef struct {
    /* Returns whether every value fitted. */
    bool (*pack)(int32_t *words, const int32_t *values, int64_t word_count);
    void (*unpack)(int32_t *values, const int32_t *words, int64_t word_count);
} fh_nibble_kernels;

FH_ISA_DECLARE(fh_nibble_kernels, fh_nibbles);

#endif
