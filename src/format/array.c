/* Storages that are arrays in their own right, as in files and in NumPy. */
#include "core/dtype.h"
#include "core/error.h"
#include "core/view.h"
#include "format/cut.h"
#include "format/pack.h"
#include "format/tensor.h"

#include <foothill/copy.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static fh_status does_not_fit(const fh_view *packed, int64_t count, const fh_layout *layout,
                              fh_error *err)
{
    int64_t shape[FH_MAX_STORAGE_RANK];
    const int32_t rank = fh_layout_storage_shape(layout, shape);
    return FH_FAIL(err, FH_ERR_SHAPE,
                   "shape %s in %s is stored as %s, %" PRId64
                   " bytes, but the packed array is %s, %" PRId64 " bytes",
                   fh_describe_shape(layout->rank, layout->shape).text,
                   fh_format_name(layout->format), fh_describe_shape(rank, shape).text,
                   layout->storage_bytes, fh_describe_shape(packed->rank, packed->shape).text,
                   count * fh_item_size(packed->dtype));
}

/* Both have been checked, and packed has count elements. */
static fh_status check_sizes(const fh_view *packed, int64_t count, const fh_layout *layout,
                             const fh_geometry *geometry, fh_error *err)
{
    int64_t shape[FH_MAX_STORAGE_RANK];
    const int32_t rank = fh_storage_shape(layout, geometry, shape);
    bool fits = count * fh_item_size(packed->dtype) == layout->storage_bytes;
    for (int32_t d = 0; rank == packed->rank && d < rank; d++)
        fits &= shape[d] == packed->shape[d];
    return fits ? FH_OK : does_not_fit(packed, count, layout, err);
}

static fh_status check_fit(const fh_view *packed, const fh_layout *layout, fh_geometry *geometry,
                           fh_error *err)
{
    int64_t count;
    fh_span span;
    FH_TRY(fh_layout_check(layout, geometry, err));
    FH_TRY(fh_check_view(packed, "the packed array", &count, &span, err));
    return check_sizes(packed, count, layout, geometry, err);
}

/* The C0 that an array of the storage's rank states, or 0. */
static int32_t stated_c0(fh_format format, int32_t rank, const fh_view *packed)
{
    const fh_format_spec *spec = fh_format_spec_of(format);
    if (!spec || spec->fixed_c0 || (uint32_t)rank > FH_MAX_RANK || packed->rank == 0 ||
        fh_storage_rank(spec, rank) != packed->rank)
        return 0;
    const int64_t last = packed->shape[packed->rank - 1];
    return last <= INT32_MAX ? (int32_t)last : 0;
}

static fh_status measure_array(fh_layout *layout, fh_geometry *geometry, fh_format format,
                               const fh_view *packed, int32_t rank, const int64_t *shape,
                               int32_t c0, fh_error *err)
{
    int64_t count;
    fh_span span;
    FH_TRY(fh_check_view(packed, "the packed array", &count, &span, err));
    FH_TRY(fh_layout_measure(layout, geometry, format, (size_t)fh_item_size(packed->dtype), rank,
                             shape, c0 ? c0 : stated_c0(format, rank, packed), err));
    return check_sizes(packed, count, layout, geometry, err);
}

fh_status fh_layout_of_array(fh_layout *layout, fh_format format, const fh_view *packed,
                             int32_t rank, const int64_t *shape, int32_t c0, fh_error *err)
{
    fh_layout found;
    fh_geometry geometry;
    if (!layout)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "layout is NULL");
    FH_TRY(measure_array(&found, &geometry, format, packed, rank, shape, c0, err));
    memcpy(layout, &found, offsetof(fh_layout, shape) + (size_t)rank * sizeof found.shape[0]);
    return FH_OK;
}

/* Whether the array's memory is the storage itself. */
static bool is_storage(const fh_view *packed, const fh_layout *layout)
{
    return !layout->storage_bytes || (fh_view_is_contiguous(packed) && !packed->flags);
}

/* These two take an array that has been found to fit. request may be NULL. */
static fh_status pack_into(const fh_view *packed, const fh_layout *layout,
                           const fh_geometry *geometry, const fh_view *src,
                           const fh_request *request, fh_error *err)
{
    if (is_storage(packed, layout))
        return fh_pack_measured(packed->data, layout, geometry, packed->dtype,
                                &(fh_tensor){.view = *src}, request, err);
    fh_tensor staged;
    FH_TRY(fh_tensor_allocate_like(packed, &staged, err));
    staged.view.flags = 0;
    fh_status status = fh_pack(staged.view.data, layout, packed->dtype, src, err);
    if (status == FH_OK)
        status = fh_copy(packed, &staged.view, err);
    free(staged.view.data);
    return status;
}

static fh_status unpack_from(const fh_view *packed, const fh_layout *layout,
                             const fh_geometry *geometry, const fh_view *dst,
                             const fh_request *request, fh_error *err)
{
    if (is_storage(packed, layout))
        return fh_unpack_measured(dst, packed->data, layout, geometry, packed->dtype, request, err);
    fh_tensor staged;
    FH_TRY(fh_tensor_allocate_like(packed, &staged, err));
    staged.view.flags = 0;
    fh_status status = fh_copy(&staged.view, packed, err);
    if (status == FH_OK)
        status = fh_unpack(dst, staged.view.data, layout, packed->dtype, err);
    free(staged.view.data);
    return status;
}

fh_status fh_pack_array(const fh_view *packed, const fh_layout *layout, const fh_view *src,
                        fh_error *err)
{
    fh_geometry geometry;
    FH_TRY(check_fit(packed, layout, &geometry, err));
    if (!src)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "src is NULL");
    return pack_into(packed, layout, &geometry, src, NULL, err);
}

fh_status fh_unpack_array(const fh_view *dst, const fh_view *packed, const fh_layout *layout,
                          fh_error *err)
{
    fh_geometry geometry;
    FH_TRY(check_fit(packed, layout, &geometry, err));
    return unpack_from(packed, layout, &geometry, dst, NULL, err);
}

static fh_status check_and_move(const fh_request *request, fh_error *err)
{
    const bool packs = request->terms.verb == FH_PACKING_AS;
    const fh_view *packed = packs ? request->dst : request->src;
    const fh_view *plain = packs ? request->src : request->dst;
    if (!plain)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "%s is NULL", packs ? "src" : "dst");
    fh_layout layout;
    fh_geometry geometry;
    FH_TRY(measure_array(&layout, &geometry, request->terms.format, packed, plain->rank,
                         plain->shape, request->terms.c0, err));
    return (packs ? pack_into : unpack_from)(packed, &layout, &geometry, plain, request, err);
}

fh_status fh_pack_as(const fh_view *packed, fh_format format, int32_t c0, const fh_view *src,
                     fh_error *err)
{
    const fh_request request = {packed, src, {.verb = FH_PACKING_AS, .format = format, .c0 = c0}};
    return fh_repeat(&request) ? FH_OK : check_and_move(&request, err);
}

fh_status fh_unpack_as(const fh_view *dst, const fh_view *packed, fh_format format, int32_t c0,
                       fh_error *err)
{
    const fh_request request = {dst, packed, {.verb = FH_UNPACKING_AS, .format = format, .c0 = c0}};
    return fh_repeat(&request) ? FH_OK : check_and_move(&request, err);
}

fh_status fh_layout_offset(const fh_layout *layout, const int64_t *index, int64_t *offset,
                           fh_error *err)
{
    fh_geometry geometry;
    FH_TRY(fh_layout_check(layout, &geometry, err));
    if (!offset || (layout->rank && !index))
        return FH_FAIL(err, FH_ERR_ARGUMENT, "index or offset is NULL");
    for (int32_t d = 0; d < layout->rank; d++) {
        if (index[d] < 0 || index[d] >= layout->shape[d])
            return FH_FAIL(err, FH_ERR_ARGUMENT,
                           "index %" PRId64 " is outside dimension %d, of size %" PRId64, index[d],
                           d, layout->shape[d]);
    }
    int64_t in_image = 0;
    for (int32_t d = 0; d < layout->rank; d++)
        in_image = in_image * layout->shape[d] + index[d];
    fh_image_map map;
    fh_image_map_init(&map, fh_is_blocked(layout) ? layout : NULL);
    *offset = fh_image_map_offset(&map, in_image * layout->item_size);
    return FH_OK;
}
