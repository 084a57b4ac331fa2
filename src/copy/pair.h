/* One destination and its source, as callers give them. */
#ifndef FH_COPY_PAIR_H
#define FH_COPY_PAIR_H

#include "copy/check.h"
#include "copy/job.h"
#include "core/dtype.h"

#include <string.h>

/*
 * The commonest pair, recognised in one quick pass: valid, row-major and unflagged views of one
 * shape and dtype. Returns their size in bytes, or 0 for any other pair.
 */
static inline int64_t fh_plain_bytes(const fh_view *dst, const fh_view *src)
{
    const int32_t rank = dst->rank;
    if (dst->dtype != src->dtype || rank != src->rank || (uint32_t)rank > FH_MAX_RANK ||
        (dst->flags | src->flags) || (rank > 0 && (!dst->shape || !src->shape)))
        return 0;
    int64_t count = 1;
    for (int32_t d = rank - 1; d >= 0; d--) {
        const int64_t size = dst->shape[d];
        if (size != src->shape[d] || size <= 0)
            return 0;
        if (size > 1 && ((dst->strides && dst->strides[d] != count) ||
                         (src->strides && src->strides[d] != count)))
            return 0;
        if (__builtin_mul_overflow(count, size, &count))
            return 0;
    }
    /* Its top bit is set if an address is NULL, or so high that the view could wrap around. */
    const uintptr_t highest = ((uintptr_t)dst->data - 1) | ((uintptr_t)src->data - 1);
    int64_t bytes;
    if (__builtin_mul_overflow(count, fh_item_size(dst->dtype), &bytes) || highest > INT64_MAX)
        return 0;
    return bytes;
}

/* Bytes of temporary memory that a checked pair needs: none unless its views overlap. */
int64_t fh_staging_bytes(const fh_view *dst, const fh_view *src, const fh_footprint *footprint);

FH_NODISCARD fh_status fh_allocate_staging(void **staging, int64_t bytes, fh_error *err);

/* Copies a checked pair. Unless staging is NULL, src goes there first. */
void fh_copy_pair(const fh_view *dst, const fh_view *src, void *staging);

/*
 * Copies checked pairs as one job. None may write what any reads or another writes. Returns false,
 * with nothing done, if there is no memory.
 */
bool fh_copy_together(const fh_view *dsts, const fh_view *srcs, size_t count);

/* Copies a pair that fh_plain_bytes recognised, whose views may overlap. */
static inline void fh_copy_plain(const fh_view *dst, const fh_view *src, int64_t bytes)
{
    const uintptr_t to = (uintptr_t)dst->data, from = (uintptr_t)src->data;
    if (bytes < FH_BYTES_PER_THREAD || (to < from ? from - to : to - from) < (uintptr_t)bytes)
        memmove(dst->data, src->data, (size_t)bytes);
    else
        fh_copy_pair(dst, src, NULL);
}

#endif
