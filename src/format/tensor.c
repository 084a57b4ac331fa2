/* Copies between any two views of images. */
#include "format/tensor.h"

#include "copy/check.h"
#include "core/dtype.h"
#include "core/error.h"
#include "format/cut.h"

#include <foothill/copy.h>

#include <inttypes.h>
#include <stdlib.h>

static bool is_blocked(const fh_tensor *tensor)
{
    return fh_is_blocked(tensor->layout);
}

static int64_t image_offset(const fh_tensor *tensor)
{
    return (int64_t)((uintptr_t)tensor->view.data - (uintptr_t)tensor->storage);
}

static fh_span memory_span(const fh_tensor *tensor)
{
    if (!is_blocked(tensor))
        return fh_view_span(&tensor->view);
    const uintptr_t begin = (uintptr_t)tensor->storage;
    return (fh_span){begin, begin + (uintptr_t)tensor->layout->storage_bytes};
}

static fh_status check_storage(const fh_tensor *tensor, const char *name, fh_error *err)
{
    if (!tensor->layout)
        return FH_OK;
    fh_geometry geometry;
    FH_TRY(fh_layout_check(tensor->layout, &geometry, err));
    const fh_span view = fh_view_span(&tensor->view);
    if (!is_blocked(tensor) || view.begin == view.end)
        return FH_OK;
    if (!tensor->storage)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "%s has a layout, but its storage is NULL", name);
    const fh_span storage = memory_span(tensor);
    if (view.begin < storage.begin || view.end > storage.end)
        return FH_FAIL(err, FH_ERR_SHAPE,
                       "%s spans bytes %" PRId64 " to %" PRId64 " of a storage of %" PRId64, name,
                       (int64_t)(view.begin - storage.begin), (int64_t)(view.end - storage.begin),
                       tensor->layout->storage_bytes);
    return FH_OK;
}

fh_status fh_tensor_copy_check(const fh_tensor *dst, const fh_tensor *src, fh_error *err)
{
    if (!dst || !src)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "%s is NULL", dst ? "src" : "dst");
    FH_TRY(fh_check_copy(&dst->view, &src->view, err));
    FH_TRY(check_storage(dst, "dst", err));
    return check_storage(src, "src", err);
}

static bool may_overlap(const fh_tensor *a, const fh_tensor *b)
{
    const bool same_image =
        is_blocked(a) ? a->storage == b->storage && a->layout == b->layout : !is_blocked(b);
    return same_image ? fh_views_overlap(&a->view, &b->view)
                      : fh_spans_meet(memory_span(a), memory_span(b));
}

/* Pieces that wait to run as one job. */
typedef struct {
    char *memory[FH_SIDES];
    fh_cast cast;
    size_t box_count, dim_count;
    fh_box boxes[64];
    fh_dim dims[4 * FH_MAX_RANK];
} batch;

static void run_batch(batch *pending)
{
    fh_copy_boxes(pending->boxes, pending->box_count, pending->cast);
    pending->box_count = pending->dim_count = 0;
}

static void add_piece(const fh_cut_box *piece, bool reads_zeros, void *context)
{
    batch *pending = context;
    if (pending->box_count == sizeof pending->boxes / sizeof(fh_box) ||
        pending->dim_count + (size_t)piece->rank > sizeof pending->dims / sizeof(fh_dim))
        run_batch(pending);
    fh_dim *dims = pending->dims + pending->dim_count;
    for (int32_t d = 0; d < piece->rank; d++)
        dims[d] = (fh_dim){piece->dim[d].size, piece->dim[d].stride[FH_DST],
                           piece->dim[d].stride[FH_SRC]};
    pending->dim_count += (size_t)piece->rank;
    pending->boxes[pending->box_count++] = (fh_box){
        .dst = pending->memory[FH_DST] + piece->offset[FH_DST],
        .src = reads_zeros ? NULL : pending->memory[FH_SRC] + piece->offset[FH_SRC],
        .rank = piece->rank,
        .dims = dims,
    };
}

/* The size of the largest parts of the view's elements that are sure to lie together in memory. */
static int64_t unbroken_size(const fh_tensor *tensor)
{
    const int64_t size = fh_item_size(tensor->view.dtype);
    if (!is_blocked(tensor))
        return size;
    return fh_gcd(image_offset(tensor), fh_gcd(size, tensor->layout->item_size));
}

static bool has_broken_elements(const fh_tensor *tensor)
{
    return unbroken_size(tensor) != fh_item_size(tensor->view.dtype);
}

/* The two do not overlap, and elements that are broken need no conversion. */
static void copy_directly(const fh_tensor *dst, const fh_tensor *src)
{
    batch pending;
    pending.cast = fh_cast_between(&dst->view, &src->view);
    pending.box_count = pending.dim_count = 0;

    fh_dim dims[FH_MAX_RANK];
    const fh_box whole = fh_box_between(&dst->view, &src->view, dims);
    fh_cut_box box;
    box.rank = 0;
    for (int32_t d = 0; d < whole.rank; d++)
        fh_cut_box_append(&box, dims[d].size, dims[d].dst_stride, dims[d].src_stride);
    if (has_broken_elements(dst) || has_broken_elements(src)) {
        const int64_t part = fh_gcd(unbroken_size(dst), unbroken_size(src));
        fh_cut_box_append(&box, fh_item_size(dst->view.dtype) / part, part, part);
        pending.cast = (fh_cast){FH_OPAQUE(part), FH_OPAQUE(part), 0};
    }
    fh_cut_box_join(&box);

    fh_image_map maps[FH_SIDES];
    for (int side = 0; side < FH_SIDES; side++) {
        const fh_tensor *tensor = side == FH_DST ? dst : src;
        const bool blocked = is_blocked(tensor);
        pending.memory[side] = blocked ? tensor->storage : tensor->view.data;
        box.offset[side] = blocked ? image_offset(tensor) : 0;
        fh_image_map_init(&maps[side], blocked ? tensor->layout : NULL);
    }
    fh_cut(&box, maps, add_piece, &pending);
    run_batch(&pending);
}

fh_status fh_tensor_allocate_like(const fh_view *like, fh_tensor *staged, fh_error *err)
{
    int64_t count;
    FH_TRY(fh_view_count(like, &count, err));
    const int64_t bytes = count * fh_item_size(like->dtype);
    *staged = (fh_tensor){.view = *like};
    staged->view.strides = NULL;
    staged->view.data = malloc((size_t)bytes);
    if (!staged->view.data)
        return FH_FAIL(err, FH_ERR_NO_MEMORY, "no memory for a temporary of %" PRId64 " bytes",
                       bytes);
    return FH_OK;
}

static bool converts(const fh_tensor *dst, const fh_tensor *src)
{
    return dst->view.dtype != src->view.dtype || dst->view.flags != src->view.flags;
}

/* The two do not overlap, and src's elements are whole if they need conversion. */
static fh_status write_into(const fh_tensor *dst, const fh_tensor *src, fh_error *err)
{
    if (!converts(dst, src) || !has_broken_elements(dst)) {
        copy_directly(dst, src);
        return FH_OK;
    }
    fh_tensor converted;
    FH_TRY(fh_tensor_allocate_like(&dst->view, &converted, err));
    copy_directly(&converted, src);
    copy_directly(dst, &converted);
    free(converted.view.data);
    return FH_OK;
}

fh_status fh_tensor_copy(const fh_tensor *dst, const fh_tensor *src, fh_error *err)
{
    if (dst && src && !is_blocked(dst) && !is_blocked(src))
        return fh_copy(&dst->view, &src->view, err);
    FH_TRY(fh_tensor_copy_check(dst, src, err));
    if (fh_view_span(&dst->view).end == 0)
        return FH_OK;
    if (!may_overlap(dst, src) && !(converts(dst, src) && has_broken_elements(src)))
        return write_into(dst, src, err);

    fh_tensor gathered;
    FH_TRY(fh_tensor_allocate_like(&src->view, &gathered, err));
    copy_directly(&gathered, src);
    const fh_status status = write_into(dst, &gathered, err);
    free(gathered.view.data);
    return status;
}
