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

fh_status fh_check_copy(const fh_view *dst, const fh_view *src, fh_error *err)
{
    int64_t count, src_count;
    fh_span span;
    FH_TRY(fh_check_view(dst, "dst", &count, &span, err));
    FH_TRY(fh_check_view(src, "src", &src_count, &span, err));
    FH_TRY(fh_check_cast(fh_cast_between(dst, src), err));
    if (!broadcasts(dst, src))
        return FH_FAIL(err, FH_ERR_SHAPE, "src of shape %s does not broadcast to dst of shape %s",
                       fh_describe_shape(src->rank, src->shape).text,
                       fh_describe_shape(dst->rank, dst->shape).text);
    for (int32_t d = 0; count > 0 && dst->strides && d < dst->rank; d++) {
        if (dst->strides[d] == 0 && dst->shape[d] > 1)
            return FH_FAIL(err, FH_ERR_OVERLAP,
                           "dst overlaps itself: dimension %d has size %" PRId64 " and stride 0", d,
                           dst->shape[d]);
    }
    return FH_OK;
}

fh_status fh_check_flatten(const fh_view *flat, const fh_view *parts, size_t count, fh_error *err)
{
    int64_t room, total = 0;
    fh_span span;
    FH_TRY(fh_check_view(flat, "flat", &room, &span, err));
    if (flat->rank != 1 || !fh_view_is_contiguous(flat))
        return FH_FAIL(err, FH_ERR_SHAPE, "flat must have rank 1 and stride 1");
    if (count > 0 && !parts)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "parts is NULL");
    for (size_t i = 0; i < count; i++) {
        int64_t size;
        FH_TRY(fh_check_view(&parts[i], "a part", &size, &span, err));
        FH_TRY(fh_check_cast(fh_cast_between(flat, &parts[i]), err));
        if (__builtin_add_overflow(total, size, &total))
            return FH_FAIL(err, FH_ERR_OVERFLOW, "the parts overflow a 63-bit count");
    }
    if (total != room)
        return FH_FAIL(err, FH_ERR_SHAPE, "flat has %" PRId64 " elements, the parts %" PRId64, room,
                       total);
    return FH_OK;
}

fh_box fh_box_between(const fh_view *dst, const fh_view *src, fh_dim *dims)
{
    const bool empty = fh_view_span(dst).end == 0;
    int64_t dst_strides[FH_MAX_RANK] = {0}, src_strides[FH_MAX_RANK] = {0};
    if (!empty) {
        fh_view_byte_strides(dst, dst_strides);
        fh_view_byte_strides(src, src_strides + dst->rank - src->rank);
    }
    for (int32_t d = 0; d < dst->rank; d++)
        dims[d] = (fh_dim){dst->shape[d], dst_strides[d], src_strides[d]};
    return (fh_box){dst->data, src->data, dst->rank, dims, 0};
}
