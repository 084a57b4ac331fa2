#include "random/mask.h"

/* Multiplying, where a select would do, keeps a dropped NaN or infinity visible, as PyTorch does.
 */
static void mask_float32(void *dst, const void *src, const uint8_t *restrict mask, int64_t count,
                         double scale)
{
    for (int64_t i = 0; i < count; i++)
        ((float *)dst)[i] = ((const float *)src)[i] * (float)mask[i] * (float)scale;
}

static void mask_float64(void *dst, const void *src, const uint8_t *restrict mask, int64_t count,
                         double scale)
{
    for (int64_t i = 0; i < count; i++)
        ((double *)dst)[i] = ((const double *)src)[i] * mask[i] * scale;
}

const fh_mask_table FH_ISA_SYMBOL(fh_mask_kernels) = {mask_float32, mask_float64};
