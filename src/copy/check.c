#include "copy/check.h"

#include "core/dtype.h"
#include "core/error.h"

#include <foothill/copy.h>

#include <inttypes.h>

fh_status fh_check_cast(fh_cast cast, fh_error *err)
{
    const bool numeric = fh_is_numeric(cast.dst) && fh_is_numeric(cast.src);
    if (!numeric && cast.dst != cast.src)
        return FH_FAIL(err, FH_ERR_DTYPE, "no cast from %s (%zu bytes) to %s (%zu bytes)",
                       fh_dtype_name(cast.src), fh_dtype_size(cast.src), fh_dtype_name(cast.dst),
                       fh_dtype_size(cast.dst));
    if ((cast.flags & FH_VIEW_NEGATE) && (!numeric || cast.dst == FH_BOOL))
        return FH_FAIL(err, FH_ERR_DTYPE, "%s values cannot be negated", fh_dtype_name(cast.dst));
    return FH_OK;
}

static bool broadcasts(const fh_view *dst, const fh_view *src)
{
    if (src->rank > dst->rank)
        return false;
    for (int32_t d = 0; d < src->rank; d++) {
        if (src->shape[d] != 1 && src->shape[d] != dst->shape[d + dst->rank - src->rank])
            return false;
    }
    return true;
}

__attribute__((cold, noinline)) static fh_status refuse_shapes(const fh_view *dst,
                                                               const fh_view *src, fh_error *err)
{
    return FH_FAIL(err, FH_ERR_SHAPE, "src of shape %s does not broadcast to dst of shape %s",
                   fh_describe_shape(src->rank, src->shape).text,
                   fh_describe_shape(dst->rank, dst->shape).text);
}

fh_status fh_measure_copy(const fh_view *dst, const fh_view *src, fh_copy_extent *extent,
                          fh_error *err)
{
    FH_TRY(fh_check_view(dst, "dst", &extent->dst_count, &extent->dst, err));
    FH_TRY(fh_check_view(src, "src", &extent->src_count, &extent->src, err));
    FH_TRY(fh_check_cast(fh_cast_between(dst, src), err));
    if (!broadcasts(dst, src))
        return refuse_shapes(dst, src, err);
    for (int32_t d = 0; extent->dst_count > 0 && dst->strides && d < dst->rank; d++) {
        if (dst->strides[d] == 0 && dst->shape[d] > 1)
            return FH_FAIL(err, FH_ERR_OVERLAP,
                           "dst overlaps itself: dimension %d has size %" PRId64 " and stride 0", d,
                           dst->shape[d]);
    }
    return FH_OK;
}

fh_status fh_check_copy(const fh_view *dst, const fh_view *src, fh_error *err)
{
    fh_copy_extent extent;
    return fh_measure_copy(dst, src, &extent, err);
}

fh_status fh_count_parts(const fh_view *parts, size_t count, int64_t *total, fh_error *err)
{
    if (count > 0 && !parts)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "parts is NULL");
    *total = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t size;
        const fh_status status = fh_check_shape(&parts[i], "src", &size, err);
        if (status != FH_OK)
            return fh_prefix_message(err, "part %zu: ", i), status;
        if (__builtin_add_overflow(*total, size, total))
            return FH_FAIL(err, FH_ERR_OVERFLOW, "the parts overflow a 63-bit count");
    }
    return FH_OK;
}

static fh_status check_part(const fh_view *flat, const fh_view *part, fh_error *err)
{
    int64_t size;
    fh_span span;
    FH_TRY(fh_check_view(part, "src", &size, &span, err));
    return fh_check_cast(fh_cast_between(flat, part), err);
}

fh_status fh_check_flatten(const fh_view *flat, const fh_view *parts, size_t count, fh_error *err)
{
    int64_t room, total;
    fh_span span;
    FH_TRY(fh_check_view(flat, "flat", &room, &span, err));
    if (flat->rank != 1 || !fh_view_is_contiguous(flat))
        return FH_FAIL(err, FH_ERR_SHAPE, "flat must have rank 1 and stride 1");
    FH_TRY(fh_count_parts(parts, count, &total, err));
    for (size_t i = 0; i < count; i++) {
        const fh_status status = check_part(flat, &parts[i], err);
        if (status != FH_OK)
            return fh_prefix_message(err, "part %zu: ", i), status;
    }
    if (total != room)
        return FH_FAIL(err, FH_ERR_SHAPE, "flat has %" PRId64 " elements, the parts %" PRId64, room,
                       total);
    return FH_OK;
}

fh_box fh_box_between(const fh_view *dst, const fh_view *src, fh_dim *dims)
{
    /* Unsigned, because the strides of an empty view or of a size of 1 may be anything. */
    const uint64_t dst_item = (uint64_t)fh_item_size(dst->dtype);
    const uint64_t src_item = (uint64_t)fh_item_size(src->dtype);
    uint64_t row_major_dst = 1, row_major_src = 1;
    for (int32_t d = dst->rank - 1, s = src->rank - 1; d >= 0; d--, s--) {
        const uint64_t dst_stride = dst->strides ? (uint64_t)dst->strides[d] : row_major_dst;
        uint64_t src_stride = 0;
        if (s >= 0 && src->shape[s] != 1) {
            src_stride = src->strides ? (uint64_t)src->strides[s] : row_major_src;
            row_major_src *= (uint64_t)src->shape[s];
        }
        row_major_dst *= (uint64_t)dst->shape[d];
        dims[d] = (fh_dim){dst->shape[d], (int64_t)(dst_stride * dst_item),
                           (int64_t)(src_stride * src_item)};
    }
    return (fh_box){dst->data, src->data, dst->rank, dims, 0};
}
