#include <foothill/copy.h>

#include "copy/check.h"
#include "core/error.h"

#include <stdlib.h>

static void copy_disjoint(const fh_view *dst, const fh_view *src)
{
    fh_dim dims[FH_MAX_RANK];
    const fh_box box = fh_box_between(dst, src, dims);
    fh_copy_boxes(&box, 1, fh_cast_between(dst, src));
}

fh_status fh_copy(const fh_view *dst, const fh_view *src, fh_error *err)
{
    FH_TRY(fh_check_copy(dst, src, err));
    if (!fh_views_overlap(dst, src)) {
        copy_disjoint(dst, src);
        return FH_OK;
    }
    int64_t count;
    FH_TRY(fh_view_count(src, &count, err));
    fh_view staged = *src;
    staged.strides = NULL;
    staged.data = malloc((size_t)count * fh_dtype_size(src->dtype));
    if (!staged.data)
        return FH_FAIL(err, FH_ERR_NO_MEMORY, "no memory to stage an overlapping copy");
    copy_disjoint(&staged, src);
    copy_disjoint(dst, &staged);
    free(staged.data);
    return FH_OK;
}

fh_status fh_copy_list(const fh_view *dsts, const fh_view *srcs, size_t count, fh_error *err)
{
    if (count > 0 && (!dsts || !srcs))
        return FH_FAIL(err, FH_ERR_ARGUMENT, "a list is NULL");
    for (size_t i = 0; i < count; i++)
        FH_TRY(fh_check_copy(&dsts[i], &srcs[i], err));
    for (size_t i = 0; i < count; i++)
        FH_TRY(fh_copy(&dsts[i], &srcs[i], err));
    return FH_OK;
}

fh_status fh_flat_offsets(const fh_view *parts, size_t count, int64_t *offsets, fh_error *err)
{
    if (!offsets || (count > 0 && !parts))
        return FH_FAIL(err, FH_ERR_ARGUMENT, "parts or offsets is NULL");
    offsets[0] = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t size;
        FH_TRY(fh_check_shape(&parts[i], "a part", &size, err));
        if (__builtin_add_overflow(offsets[i], size, &offsets[i + 1]))
            return FH_FAIL(err, FH_ERR_OVERFLOW, "the parts overflow a 63-bit count");
    }
    return FH_OK;
}

fh_status fh_flatten(const fh_view *flat, const fh_view *parts, size_t count, fh_error *err)
{
    FH_TRY(fh_check_flatten(flat, parts, count, err));
    char *next = flat->data;
    for (size_t i = 0; i < count; i++) {
        const fh_view slot = {next, flat->dtype, parts[i].rank, parts[i].shape, NULL, flat->flags};
        int64_t size;
        FH_TRY(fh_view_count(&slot, &size, err));
        FH_TRY(fh_copy(&slot, &parts[i], err));
        if (size > 0)
            next += (size_t)size * fh_dtype_size(flat->dtype);
    }
    return FH_OK;
}
