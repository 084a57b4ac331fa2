/* Whole storages: full blocks, the last block with its padding, and the rows that fill a tile. */
#include "format/pack.h"

#include "copy/check.h"
#include "core/dtype.h"
#include "core/error.h"
#include "format/tensor.h"

#include <string.h>

typedef struct {
    size_t count;
    fh_box boxes[3];
    fh_dim dims[3][FH_MAX_RANK + 1];
} box_list;

static fh_box *add_box(box_list *list, void *dst, const void *src)
{
    fh_box *box = &list->boxes[list->count];
    *box = (fh_box){.dst = dst, .src = src, .dims = list->dims[list->count++]};
    return box;
}

static void add_dim(box_list *list, fh_dim dim)
{
    if (dim.size != 1)
        list->dims[list->count - 1][list->boxes[list->count - 1].rank++] = dim;
}

/* Adds a box of zeros over D, H and W. */
static void add_zero_box(box_list *list, const fh_geometry *geometry, char *start)
{
    add_box(list, start, NULL);
    for (fh_axis axis = FH_AXIS_D; axis <= FH_AXIS_W; axis++)
        add_dim(list, (fh_dim){geometry->size[axis], geometry->pitch[axis], 0});
}

static void add_missing_rows(box_list *list, const fh_geometry *geometry, char *storage)
{
    const int64_t *size = geometry->size, *pitch = geometry->pitch;
    const int64_t rows = size[FH_AXIS_N1] * FH_TILE_ROWS - size[FH_AXIS_N];
    if (!pitch[FH_AXIS_N0] || !rows)
        return;
    add_zero_box(list, geometry, storage + size[FH_AXIS_N] * pitch[FH_AXIS_N]);
    add_dim(list, (fh_dim){size[FH_AXIS_C1], pitch[FH_AXIS_C1], 0});
    add_dim(list, (fh_dim){rows * size[FH_AXIS_C0], pitch[FH_AXIS_C0], 0});
}

static void add_missing_channels(box_list *list, const fh_geometry *geometry, char *storage)
{
    const int64_t *size = geometry->size, *pitch = geometry->pitch;
    const int64_t present = size[FH_AXIS_C] % size[FH_AXIS_C0];
    if (!present)
        return;
    char *last_block = storage + (size[FH_AXIS_C1] - 1) * pitch[FH_AXIS_C1];
    add_zero_box(list, geometry, last_block + present * pitch[FH_AXIS_C0]);
    add_dim(list, (fh_dim){size[FH_AXIS_N], pitch[FH_AXIS_N], 0});
    add_dim(list, (fh_dim){size[FH_AXIS_C0] - present, pitch[FH_AXIS_C0], 0});
}

void fh_zero_padding(void *storage, const fh_layout *layout)
{
    if (layout->storage_bytes == layout->image_bytes)
        return;
    fh_geometry geometry;
    fh_geometry_of(layout, &geometry);
    box_list list;
    list.count = 0;
    add_missing_channels(&list, &geometry, storage);
    add_missing_rows(&list, &geometry, storage);
    const fh_dtype item = FH_OPAQUE(layout->item_size);
    fh_copy_boxes(list.boxes, list.count, (fh_cast){item, item, 0});
}

/* The view's dimensions as a copy into storage. */
typedef struct {
    fh_dim channels;
    int32_t other_count;
    fh_dim others[FH_MAX_RANK];
} image_dims;

static void find_image_dims(const fh_geometry *geometry, const fh_view *view, image_dims *found)
{
    int64_t strides[FH_MAX_RANK], pitch[FH_AXIS_COUNT];
    fh_view_byte_strides(view, strides);
    memcpy(pitch, geometry->pitch, sizeof pitch);
    found->channels = (fh_dim){1, 0, 0};
    found->other_count = view->rank - 1;
    for (int32_t d = view->rank - 1, next = found->other_count; d >= 0; d--) {
        const fh_axis axis = fh_axis_of(geometry->spec, view->rank, d);
        const fh_dim dim = {view->shape[d], pitch[axis], strides[d]};
        *(axis == FH_AXIS_C ? &found->channels : &found->others[--next]) = dim;
        pitch[axis] *= view->shape[d];
    }
}

static fh_box *add_image_box(box_list *list, const image_dims *dims, void *dst, const void *src)
{
    fh_box *box = add_box(list, dst, src);
    for (int32_t d = 0; d < dims->other_count; d++)
        add_dim(list, dims->others[d]);
    return box;
}

/* Adds the boxes that copy view into storage. */
static void add_elements(box_list *list, const fh_geometry *geometry, char *storage,
                         const fh_view *view)
{
    image_dims dims;
    find_image_dims(geometry, view, &dims);
    const int64_t *pitch = geometry->pitch;
    if (!pitch[FH_AXIS_C0]) {
        add_image_box(list, &dims, storage, view->data);
        add_dim(list, dims.channels);
        return;
    }
    const int64_t c0 = geometry->size[FH_AXIS_C0], step = dims.channels.src_stride;
    const int64_t blocks = dims.channels.size / c0, rest = dims.channels.size % c0;
    if (blocks) {
        add_image_box(list, &dims, storage, view->data);
        add_dim(list, (fh_dim){blocks, pitch[FH_AXIS_C1], blocks > 1 ? c0 * step : 0});
        add_dim(list, (fh_dim){c0, pitch[FH_AXIS_C0], step});
    }
    if (rest) {
        fh_box *box = add_image_box(list, &dims, storage + blocks * pitch[FH_AXIS_C1],
                                    (const char *)view->data + blocks * c0 * step);
        /* The padding follows the last dimension, so that one is needed even with size 1. */
        list->dims[list->count - 1][box->rank++] = (fh_dim){rest, pitch[FH_AXIS_C0], step};
        box->padding = c0 - rest;
    }
}

static void turn_round(box_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        fh_box *box = &list->boxes[i];
        *box = (fh_box){(void *)box->src, box->dst, box->rank, box->dims, 0};
        for (fh_dim *dim = list->dims[i]; dim < list->dims[i] + box->rank; dim++)
            *dim = (fh_dim){dim->size, dim->src_stride, dim->dst_stride};
    }
}

/* Gives the whole image of storage, having checked that other has its shape. */
static fh_status whole_image(const void *storage, const fh_layout *layout, fh_dtype dtype,
                             const fh_view *other, fh_tensor *image, fh_error *err)
{
    int64_t count;
    FH_TRY(fh_check_shape(other, "the view", &count, err));
    if (fh_item_size(dtype) != layout->item_size)
        return FH_FAIL(err, FH_ERR_DTYPE, "the layout has items of %d bytes, but %s has %zu",
                       layout->item_size, fh_dtype_name(dtype), fh_dtype_size(dtype));
    bool same_shape = other->rank == layout->rank;
    for (int32_t d = 0; same_shape && d < other->rank; d++)
        same_shape = other->shape[d] == layout->shape[d];
    if (!same_shape)
        return FH_FAIL(err, FH_ERR_SHAPE, "the layout has shape %s, but the view has shape %s",
                       fh_describe_shape(layout->rank, layout->shape).text,
                       fh_describe_shape(other->rank, other->shape).text);
    void *data = (void *)storage;
    *image = (fh_tensor){{data, dtype, layout->rank, layout->shape, NULL, 0}, data, layout};
    return FH_OK;
}

/* Whether the few boxes of a whole storage will do, given where the other side lies. */
static bool moves_in_boxes(const fh_layout *layout, fh_span storage, fh_span other)
{
    return layout->image_bytes && fh_is_blocked(layout) && !fh_spans_meet(storage, other);
}

fh_status fh_pack_measured(void *storage, const fh_layout *layout, const fh_geometry *geometry,
                           fh_dtype dtype, const fh_tensor *src, const fh_request *request,
                           fh_error *err)
{
    fh_tensor image;
    fh_copy_extent extent;
    FH_TRY(whole_image(storage, layout, dtype, &src->view, &image, err));
    FH_TRY(fh_measure_copy(&image.view, &src->view, &extent, err));
    const fh_span whole = fh_span_of(storage, layout->storage_bytes);
    if (fh_is_blocked(src->layout) || !moves_in_boxes(layout, whole, extent.src)) {
        FH_TRY(fh_tensor_copy(&image, src, err));
        fh_zero_padding(storage, layout);
        return FH_OK;
    }
    box_list list;
    list.count = 0;
    add_elements(&list, geometry, storage, &src->view);
    add_missing_rows(&list, geometry, storage);
    fh_copy_and_remember(request, whole, extent.src, list.boxes, list.count,
                         fh_cast_between(&image.view, &src->view));
    return FH_OK;
}

fh_status fh_unpack_measured(const fh_view *dst, const void *storage, const fh_layout *layout,
                             const fh_geometry *geometry, fh_dtype dtype, const fh_request *request,
                             fh_error *err)
{
    fh_tensor image;
    fh_copy_extent extent;
    FH_TRY(whole_image(storage, layout, dtype, dst, &image, err));
    FH_TRY(fh_measure_copy(dst, &image.view, &extent, err));
    const fh_span whole = fh_span_of(storage, layout->storage_bytes);
    if (!moves_in_boxes(layout, whole, extent.dst))
        return fh_tensor_copy(&(fh_tensor){.view = *dst}, &image, err);
    box_list list;
    list.count = 0;
    add_elements(&list, geometry, image.storage, dst);
    turn_round(&list);
    fh_copy_and_remember(request, extent.dst, whole, list.boxes, list.count,
                         fh_cast_between(dst, &image.view));
    return FH_OK;
}

static fh_terms terms_of(fh_verb verb, const fh_layout *layout)
{
    return (fh_terms){verb,
                      layout->format,
                      layout->c0,
                      layout->item_size,
                      layout->image_bytes,
                      layout->storage_bytes};
}

fh_status fh_tensor_pack(void *storage, const fh_layout *layout, fh_dtype dtype,
                         const fh_tensor *src, fh_error *err)
{
    if (!layout)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "layout is NULL");
    const fh_view image = {storage, dtype, layout->rank, layout->shape, NULL, 0};
    const fh_request request = {&image, &src->view, terms_of(FH_PACKING, layout)};
    if (!fh_is_blocked(src->layout) && fh_repeat(&request))
        return FH_OK;
    fh_geometry geometry;
    FH_TRY(fh_layout_check(layout, &geometry, err));
    return fh_pack_measured(storage, layout, &geometry, dtype, src, &request, err);
}

fh_status fh_pack(void *storage, const fh_layout *layout, fh_dtype dtype, const fh_view *src,
                  fh_error *err)
{
    if (!src)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "src is NULL");
    return fh_tensor_pack(storage, layout, dtype, &(fh_tensor){.view = *src}, err);
}

fh_status fh_unpack(const fh_view *dst, const void *storage, const fh_layout *layout,
                    fh_dtype dtype, fh_error *err)
{
    if (!layout)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "layout is NULL");
    const fh_view image = {(void *)storage, dtype, layout->rank, layout->shape, NULL, 0};
    const fh_request request = {dst, &image, terms_of(FH_UNPACKING, layout)};
    if (fh_repeat(&request))
        return FH_OK;
    fh_geometry geometry;
    FH_TRY(fh_layout_check(layout, &geometry, err));
    return fh_unpack_measured(dst, storage, layout, &geometry, dtype, &request, err);
}
