/* One destination and its source, as callers give them. */
#ifndef FH_COPY_PAIR_H
#define FH_COPY_PAIR_H

#include "copy/check.h"
#include "copy/job.h"
#include "core/dtype.h"

#include <string.h>

/*
 * The commonest pair, recognised in one quick pass: valid, unflagged, row-major views of one shape
 * and numeric dtypes, which overlap only if there is no cast. Returns their number of elements, or
 * 0 for any other pair.
 */
static inline int64_t fh_count_plain(const fh_view *dst, const fh_view *src)
{
    int32_t d = dst->rank;
    if (d != src->rank || (uint32_t)d > FH_MAX_RANK || (dst->flags | src->flags) ||
        !fh_is_numeric(dst->dtype) || (d > 0 && (!dst->shape || !src->shape)))
        return 0;
    int64_t count = 1;
    while (d-- > 0) {
        const int64_t size = dst->shape[d];
        const bool in_order = (!dst->strides || dst->strides[d] == count) &&
                              (!src->strides || src->strides[d] == count);
        if (size != src->shape[d] || size <= 0 || (!in_order && size > 1) ||
            __builtin_mul_overflow(count, size, &count))
            return 0;
    }
    /* No span overflows below these limits, and NULL wraps around to above them. */
    const uintptr_t to = (uintptr_t)dst->data, from = (uintptr_t)src->data;
    if (count >> 58 || ((to - 1) | (from - 1)) >> 63)
        return 0;
    if (dst->dtype == src->dtype)
        return count;
    const bool apart = fh_is_numeric(src->dtype) &&
                       !fh_spans_meet(fh_span_of(dst->data, count * fh_dtypes[dst->dtype].size),
                                      fh_span_of(src->data, count * fh_dtypes[src->dtype].size));
    return apart ? count : 0;
}

/* Copies a plain pair on this thread, through the caches. */
static inline void fh_copy_plain_here(const fh_view *dst, const fh_view *src, int64_t count)
{
    if (dst->dtype == src->dtype) {
        memmove(dst->data, src->data, (size_t)count * fh_dtypes[dst->dtype].size);
        return;
    }
    fh_converter converter;
    fh_converter_init(&converter, (fh_cast){dst->dtype, src->dtype, 0});
    fh_convert(&converter, dst->data, src->data, count);
}

void fh_copy_plain_anywhere(const fh_view *dst, const fh_view *src, int64_t count);

static inline void fh_copy_plain(const fh_view *dst, const fh_view *src, int64_t count)
{
    if (count < FH_BYTES_PER_THREAD / 16)
        fh_copy_plain_here(dst, src, count);
    else
        fh_copy_plain_anywhere(dst, src, count);
}

/* Bytes of temporary memory that a checked pair needs: none unless its views overlap. */
int64_t fh_staging_bytes(const fh_view *dst, const fh_view *src, const fh_copy_extent *extent);

FH_NODISCARD fh_status fh_allocate_staging(void **staging, int64_t bytes, fh_error *err);

/* Copies a checked pair. Unless staging is NULL, src goes there first. */
void fh_copy_pair(const fh_view *dst, const fh_view *src, void *staging);

/*
 * Copies checked pairs as one job. None may write what any reads or another writes. Returns false,
 * with nothing done, if there is no memory.
 */
bool fh_copy_together(const fh_view *dsts, const fh_view *srcs, size_t count);

#endif
