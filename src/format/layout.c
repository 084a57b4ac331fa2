/* Storage descriptors: checking them, and the sizes that follow from them. */
#include "core/arithmetic.h"
#include "core/error.h"
#include "format/geometry.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool has_c0(const fh_format_spec *spec)
{
    for (const uint8_t *axis = spec->storage; *axis; axis++) {
        if (*axis == FH_AXIS_C0)
            return true;
    }
    return false;
}

static bool has_batch(const fh_format_spec *spec)
{
    return spec->base == FH_FORMAT_ND;
}

fh_axis fh_axis_of(const fh_format_spec *spec, int32_t rank, int32_t d)
{
    if (has_batch(spec))
        return spec->image[d < rank - 2 ? 0 : d - rank + 3];
    return spec->image[rank < spec->max_rank ? d + 1 : d]; /* a lower rank starts at C */
}

static void size_image_axes(const fh_format_spec *spec, int32_t rank, const int64_t *shape,
                            int64_t size[FH_AXIS_COUNT])
{
    for (int axis = 0; axis < FH_AXIS_COUNT; axis++)
        size[axis] = 1;
    for (int32_t d = 0; d < rank; d++)
        size[fh_axis_of(spec, rank, d)] *= shape[d];
}

/* Returns false if the storage's size overflows. The image's must not. */
static bool measure(const fh_format_spec *spec, int64_t item_size, int32_t rank,
                    const int64_t *shape, int32_t c0, fh_geometry *geometry)
{
    int64_t *size = geometry->size;
    geometry->spec = spec;
    size_image_axes(spec, rank, shape, size);
    size[FH_AXIS_C0] = c0 ? c0 : 1;
    size[FH_AXIS_C1] = fh_divide_up(size[FH_AXIS_C], size[FH_AXIS_C0]);
    size[FH_AXIS_N0] = FH_TILE_ROWS;
    size[FH_AXIS_N1] = fh_divide_up(size[FH_AXIS_N], FH_TILE_ROWS);

    geometry->image_bytes = item_size;
    for (const uint8_t *axis = spec->image; *axis; axis++)
        geometry->image_bytes *= size[*axis];

    for (int axis = 0; axis < FH_AXIS_COUNT; axis++)
        geometry->pitch[axis] = 0;
    int64_t pitch = item_size;
    bool overflow = false;
    for (int i = FH_STORAGE_AXES - 1; i >= 0; i--) {
        const uint8_t axis = spec->storage[i];
        if (axis) {
            geometry->pitch[axis] = pitch;
            overflow |= __builtin_mul_overflow(pitch, size[axis] ? size[axis] : 1, &pitch);
        }
    }
    if (geometry->pitch[FH_AXIS_N0]) /* tiles follow each other with no gap */
        geometry->pitch[FH_AXIS_N] = geometry->pitch[FH_AXIS_N0];
    geometry->storage_bytes = geometry->image_bytes ? pitch : 0;
    return !overflow;
}

void fh_geometry_of(const fh_layout *layout, fh_geometry *geometry)
{
    (void)measure(fh_format_spec_of(layout->format), layout->item_size, layout->rank, layout->shape,
                  layout->c0, geometry);
}

__attribute__((cold, noinline)) static fh_status unknown_id(fh_format format, fh_error *err)
{
    char text[16];
    (void)snprintf(text, sizeof text, "%d", format);
    return fh_unknown_format(text, err);
}

static fh_status wrong_rank(const fh_format_spec *spec, int32_t rank, fh_error *err)
{
    if (rank < 0 || rank > FH_MAX_RANK)
        return FH_FAIL(err, FH_ERR_SHAPE, "rank %d is outside 0 to %d", rank, FH_MAX_RANK);
    if (spec->min_rank == spec->max_rank)
        return FH_FAIL(err, FH_ERR_FORMAT, "%s needs rank %d, but the tensor has rank %d",
                       spec->name, spec->min_rank, rank);
    return FH_FAIL(err, FH_ERR_FORMAT, "%s needs rank %d to %d, but the tensor has rank %d",
                   spec->name, spec->min_rank, spec->max_rank, rank);
}

static fh_status too_large(const fh_format_spec *spec, fh_error *err)
{
    return FH_FAIL(err, FH_ERR_OVERFLOW, "the size of this shape in %s overflows 63 bits",
                   spec->name);
}

static fh_status choose_c0(const fh_format_spec *spec, size_t item_size, int32_t *c0, fh_error *err)
{
    if (*c0 < 0)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "C0 is %d, but must be positive", *c0);
    if (spec->fixed_c0 && *c0 && *c0 != spec->fixed_c0)
        return FH_FAIL(err, FH_ERR_FORMAT, "%s cannot have C0 %d", spec->name, *c0);
    if (!has_c0(spec))
        *c0 = 0;
    else if (spec->fixed_c0)
        *c0 = (uint8_t)spec->fixed_c0;
    else if (*c0 == 0)
        *c0 = item_size == 1 ? 32 : 16;
    return FH_OK;
}

/* The fields of a layout that follow from the others. */
typedef struct {
    int32_t c0;
    int64_t image_bytes;
    int64_t storage_bytes;
} derived_fields;

/* Out of line, so that a base format, which every allocation asks for, needs no frame for it. */
__attribute__((noinline)) static fh_status
derive_blocked(const fh_format_spec *spec, size_t item_size, int32_t rank, const int64_t *shape,
               derived_fields *derived, fh_geometry *geometry, fh_error *err)
{
    FH_TRY(choose_c0(spec, item_size, &derived->c0, err));
    if (!measure(spec, (int64_t)item_size, rank, shape, derived->c0, geometry))
        return too_large(spec, err);
    derived->storage_bytes = geometry->storage_bytes;
    return FH_OK;
}

__attribute__((always_inline)) static inline fh_status derive(fh_format format, size_t item_size,
                                                              int32_t rank, const int64_t *shape,
                                                              int32_t c0, derived_fields *derived,
                                                              fh_geometry *geometry, fh_error *err)
{
    const fh_format_spec *spec = fh_format_spec_of(format);
    if (!spec)
        return unknown_id(format, err);
    if (rank < spec->min_rank || rank > spec->max_rank)
        return wrong_rank(spec, rank, err);
    if (rank && !shape)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "shape is NULL, but rank is %d", rank);
    if (item_size < 1 || item_size > FH_MAX_OPAQUE_SIZE)
        return FH_FAIL(err, FH_ERR_DTYPE, "the item size %zu is outside 1 to %d", item_size,
                       FH_MAX_OPAQUE_SIZE);

    int64_t bytes = (int64_t)item_size;
    bool overflow = false;
    bool empty = false;
    for (int32_t d = 0; d < rank; d++) {
        if (shape[d] < 0)
            return FH_FAIL(err, FH_ERR_SHAPE, "dimension %d has the negative size %" PRId64, d,
                           shape[d]);
        empty |= shape[d] == 0;
        overflow |= __builtin_mul_overflow(bytes, shape[d] ? shape[d] : 1, &bytes);
    }
    const bool blocked = spec->base != format;
    if (overflow && (blocked || !empty))
        return too_large(spec, err);
    bytes = empty ? 0 : bytes;
    *derived = (derived_fields){blocked ? c0 : 0, bytes, bytes};
    return blocked ? derive_blocked(spec, item_size, rank, shape, derived, geometry, err) : FH_OK;
}

fh_status fh_layout_measure(fh_layout *layout, fh_geometry *geometry, fh_format format,
                            size_t item_size, int32_t rank, const int64_t *shape, int32_t c0,
                            fh_error *err)
{
    if (!layout)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "layout is NULL");
    derived_fields derived;
    FH_TRY(derive(format, item_size, rank, shape, c0, &derived, geometry, err));
    layout->format = format;
    layout->c0 = derived.c0;
    layout->item_size = (int32_t)item_size;
    layout->rank = rank;
    layout->image_bytes = derived.image_bytes;
    layout->storage_bytes = derived.storage_bytes;
    for (int32_t d = 0; d < rank; d++)
        layout->shape[d] = shape[d];
    return FH_OK;
}

fh_status fh_layout_init(fh_layout *layout, fh_format format, size_t item_size, int32_t rank,
                         const int64_t *shape, int32_t c0, fh_error *err)
{
    fh_geometry geometry;
    return fh_layout_measure(layout, &geometry, format, item_size, rank, shape, c0, err);
}

fh_status fh_layout_check(const fh_layout *layout, fh_geometry *geometry, fh_error *err)
{
    if (!layout)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "layout is NULL");
    derived_fields derived;
    FH_TRY(derive(layout->format, (size_t)layout->item_size, layout->rank, layout->shape,
                  layout->c0, &derived, geometry, err));
    if (derived.c0 != layout->c0 || derived.image_bytes != layout->image_bytes ||
        derived.storage_bytes != layout->storage_bytes)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "the layout was not filled by fh_layout_init");
    return FH_OK;
}

bool fh_layout_is_blocked(const fh_layout *layout)
{
    return fh_is_blocked(layout);
}

int32_t fh_storage_rank(const fh_format_spec *spec, int32_t rank)
{
    const int32_t axes = (int32_t)strlen((const char *)spec->storage);
    if (!axes)
        return rank;
    return has_batch(spec) ? rank + 2 : axes - (spec->joined_axes ? spec->joined_axes - 1 : 0);
}

int32_t fh_storage_shape(const fh_layout *layout, const fh_geometry *geometry,
                         int64_t storage_shape[FH_MAX_STORAGE_RANK])
{
    const fh_format_spec *spec = fh_format_spec_of(layout->format);
    const bool blocked = fh_is_blocked(layout);
    const int32_t kept = !blocked ? layout->rank : has_batch(spec) ? layout->rank - 2 : 0;
    int32_t rank = 0;
    for (; rank < kept; rank++)
        storage_shape[rank] = layout->shape[rank];
    if (!blocked)
        return rank;

    for (int i = has_batch(spec); spec->storage[i]; i++) {
        if (i > 0 && i < spec->joined_axes)
            storage_shape[rank - 1] *= geometry->size[spec->storage[i]];
        else
            storage_shape[rank++] = geometry->size[spec->storage[i]];
    }
    return rank;
}

int32_t fh_layout_storage_shape(const fh_layout *layout, int64_t storage_shape[FH_MAX_STORAGE_RANK])
{
    fh_geometry geometry;
    if (fh_is_blocked(layout))
        fh_geometry_of(layout, &geometry);
    return fh_storage_shape(layout, &geometry, storage_shape);
}
