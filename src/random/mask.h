/* Dropout's product over one run of elements. dst and src may be the same. */
#ifndef FH_RANDOM_MASK_H
#define FH_RANDOM_MASK_H

#include "core/isa.h"

typedef void fh_mask_fn(void *dst, const void *src, const uint8_t *restrict mask, int64_t count,
                        double scale);

typedef struct {
    fh_mask_fn *float32, *float64;
} fh_mask_table;

FH_ISA_DECLARE(fh_mask_table, fh_mask_kernels);

#endif
