/*
 * Cuts a copy between views of images into boxes that are plain strided copies in memory.
 *
 * An offset in an image becomes one in storage by a few divisions, each of whose quotients has a
 * pitch. Wherever no remainder wraps round, that map is linear, so a box keeps its shape and only
 * changes its strides. A box in which one does wrap is cut there, or folded where the wraps repeat.
 */
#ifndef FH_FORMAT_CUT_H
#define FH_FORMAT_CUT_H

#include "core/arithmetic.h"
#include "format/geometry.h"

enum { FH_DST, FH_SRC, FH_SIDES };

/* Offsets and strides are in bytes. No size is below 2. */
typedef struct {
    int32_t rank;
    int64_t offset[FH_SIDES];
    struct {
        int64_t size;
        int64_t stride[FH_SIDES];
    } dim[FH_MAX_RANK];
} fh_cut_box;

typedef struct {
    bool blocked;
    int32_t digit_count;
    int64_t image_bytes;
    struct {
        int64_t divisor;
        int64_t pitch;
    } digit[FH_IMAGE_AXES + 1];
} fh_image_map;

/* layout is blocked and not empty, or NULL for plain memory. */
void fh_image_map_init(fh_image_map *map, const fh_layout *layout);

/* Where a byte of the image lies in storage. */
int64_t fh_image_map_offset(const fh_image_map *map, int64_t in_image);

/* Appends a dimension, unless its size is 1. */
void fh_cut_box_append(fh_cut_box *box, int64_t size, int64_t dst_stride, int64_t src_stride);

/* Joins the dimensions that continue each other on both sides. */
void fh_cut_box_join(fh_cut_box *box);

/* Takes one piece, in storage offsets. With reads_zeros, its source lies past the image. */
typedef void fh_piece_fn(const fh_cut_box *piece, bool reads_zeros, void *context);

/* Gives take the pieces of box, which it consumes, but for those that write past the image. */
void fh_cut(fh_cut_box *box, const fh_image_map maps[FH_SIDES], fh_piece_fn *take, void *context);

#endif
