#include <foothill/copy.h>

#include "copy/memo.h"
#include "copy/pair.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>

/* Whether every element would be copied onto itself, as it is. */
static bool changes_nothing(const fh_view *dst, const fh_view *src)
{
    if (dst->data != src->data || dst->dtype != src->dtype || dst->flags != src->flags)
        return false;
    fh_dim dims[FH_MAX_RANK];
    const fh_box box = fh_box_between(dst, src, dims);
    for (int32_t d = 0; d < box.rank; d++) {
        if (dims[d].size > 1 && dims[d].dst_stride != dims[d].src_stride)
            return false;
    }
    return true;
}

int64_t fh_staging_bytes(const fh_view *dst, const fh_view *src, const fh_copy_extent *extent)
{
    const bool overlap = fh_spans_meet(extent->dst, extent->src) && !changes_nothing(dst, src) &&
                         fh_views_overlap(dst, src);
    return overlap ? extent->src_count * fh_item_size(src->dtype) : 0;
}

fh_status fh_allocate_staging(void **staging, int64_t bytes, fh_error *err)
{
    *staging = bytes > 0 ? malloc((size_t)bytes) : NULL;
    if (bytes > 0 && !*staging)
        return FH_FAIL(err, FH_ERR_NO_MEMORY,
                       "no memory for the %" PRId64 " bytes that an overlapping copy needs", bytes);
    return FH_OK;
}

static void copy_disjoint(const fh_view *dst, const fh_view *src)
{
    fh_dim dims[FH_MAX_RANK];
    const fh_box box = fh_box_between(dst, src, dims);
    fh_copy_boxes(&box, 1, fh_cast_between(dst, src));
}

void fh_copy_pair(const fh_view *dst, const fh_view *src, void *staging)
{
    if (staging) {
        const fh_view staged = {staging, src->dtype, src->rank, src->shape, NULL, src->flags};
        copy_disjoint(&staged, src);
        copy_disjoint(dst, &staged);
    } else if (!changes_nothing(dst, src)) {
        copy_disjoint(dst, src);
    }
}

void fh_copy_plain_anywhere(const fh_view *dst, const fh_view *src, int64_t count)
{
    const int64_t written = count * fh_item_size(dst->dtype),
                  read = count * fh_item_size(src->dtype);
    if (!fh_is_worth_sharing(fh_effort_of(written + read, fh_cast_between(dst, src))) ||
        fh_spans_meet(fh_span_of(dst->data, written), fh_span_of(src->data, read)))
        fh_copy_plain_here(dst, src, count);
    else
        copy_disjoint(dst, src);
}

static fh_status check_and_copy(const fh_request *request, fh_error *err)
{
    const fh_view *dst = request->dst, *src = request->src;
    fh_copy_extent extent;
    FH_TRY(fh_measure_copy(dst, src, &extent, err));
    if (!fh_spans_meet(extent.dst, extent.src)) {
        fh_dim dims[FH_MAX_RANK];
        const fh_box box = fh_box_between(dst, src, dims);
        fh_copy_and_remember(request, extent.dst, extent.src, &box, 1, fh_cast_between(dst, src));
        return FH_OK;
    }
    void *staging;
    FH_TRY(fh_allocate_staging(&staging, fh_staging_bytes(dst, src, &extent), err));
    fh_copy_pair(dst, src, staging);
    free(staging);
    return FH_OK;
}

fh_status fh_copy(const fh_view *dst, const fh_view *src, fh_error *err)
{
    const int64_t plain = dst && src ? fh_count_plain(dst, src) : 0;
    if (plain) {
        fh_copy_plain(dst, src, plain);
        return FH_OK;
    }
    const fh_request request = {dst, src, {.verb = FH_COPYING}};
    return fh_repeat(&request) ? FH_OK : check_and_copy(&request, err);
}
