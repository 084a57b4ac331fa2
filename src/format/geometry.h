/* Where the bytes of a blocked layout lie, in terms that are the same for every format. */
#ifndef FH_FORMAT_GEOMETRY_H
#define FH_FORMAT_GEOMETRY_H

#include <foothill/format.h>

/*
 * Every blocked format orders these axes. An image has N, C, D, H and W. Storage may split C into
 * C1 blocks of C0, and N into N1 tiles of N0. The NZ formats read (..., M, K) as (D, N, C).
 */
typedef enum {
    FH_AXIS_NONE,
    FH_AXIS_N,
    FH_AXIS_C,
    FH_AXIS_D,
    FH_AXIS_H,
    FH_AXIS_W,
    FH_AXIS_C1,
    FH_AXIS_C0,
    FH_AXIS_N1,
    FH_AXIS_N0,
    FH_AXIS_COUNT
} fh_axis;

#define FH_IMAGE_AXES 5
#define FH_STORAGE_AXES 7
#define FH_TILE_ROWS 16

/* One row of the table of formats. Lists of axes go from the outermost and end at FH_AXIS_NONE. */
typedef struct {
    const char *name;
    fh_format base;
    int8_t min_rank, max_rank;
    int8_t fixed_c0;
    int8_t joined_axes; /* how many of the first storage axes count as one dimension */
    uint8_t image[FH_IMAGE_AXES + 1];
    uint8_t storage[FH_STORAGE_AXES + 1];
} fh_format_spec;

typedef struct {
    const fh_format_spec *spec;
    int64_t size[FH_AXIS_COUNT];
    int64_t pitch[FH_AXIS_COUNT]; /* in bytes of storage; 0 for an axis without one */
    int64_t image_bytes;
    int64_t storage_bytes;
} fh_geometry;

#define FH_FORMAT_ID_LIMIT (FH_FORMAT_FRACTAL_NZ_C0_8 + 1)

extern const fh_format_spec fh_formats[FH_FORMAT_ID_LIMIT];

/* NULL if the id is unknown. */
static inline const fh_format_spec *fh_format_spec_of(fh_format format)
{
    return (uint32_t)format < FH_FORMAT_ID_LIMIT && fh_formats[format].name ? &fh_formats[format]
                                                                            : NULL;
}

/* fh_layout_is_blocked without the call. */
static inline bool fh_is_blocked(const fh_layout *layout)
{
    const fh_format_spec *spec = layout ? fh_format_spec_of(layout->format) : NULL;
    return spec && spec->base != layout->format;
}

/* Fails, saying which formats there are. */
fh_status fh_unknown_format(const char *text, fh_error *err);

/* The axis that dimension d of an image of this rank lies along. Only D can have several. */
fh_axis fh_axis_of(const fh_format_spec *spec, int32_t rank, int32_t d);

/* The rank of the storage that holds an image of this rank. */
int32_t fh_storage_rank(const fh_format_spec *spec, int32_t rank);

/* Gives the geometry of a blocked layout that fh_layout_init filled. */
void fh_geometry_of(const fh_layout *layout, fh_geometry *geometry);

/* As fh_layout_init, and also gives the geometry if the layout is blocked. */
fh_status fh_layout_measure(fh_layout *layout, fh_geometry *geometry, fh_format format,
                            size_t item_size, int32_t rank, const int64_t *shape, int32_t c0,
                            fh_error *err);

/* Fails unless fh_layout_init could have filled layout. Gives its geometry if it is blocked. */
fh_status fh_layout_check(const fh_layout *layout, fh_geometry *geometry, fh_error *err);

/* As fh_layout_storage_shape, with the geometry at hand. */
int32_t fh_storage_shape(const fh_layout *layout, const fh_geometry *geometry,
                         int64_t storage_shape[FH_MAX_STORAGE_RANK]);

#endif
