/* Transposing a tile whose rows may lie anywhere. */
#ifndef FH_KERNELS_TRANSPOSE_H
#define FH_KERNELS_TRANSPOSE_H

#include "core/isa.h"

/*
 * Element x of dst's row y is element y of src's row x. A row's elements are adjacent, and each
 * row has its own offset, so that several dimensions of a tensor can make up one side of a tile.
 */
typedef struct {
    char *dst;
    const char *src;
    const int64_t *dst_rows; /* layers * height offsets, in bytes */
    const int64_t *src_rows; /* layers * width offsets */
    int64_t width, height;   /* of dst, in elements */
    int64_t layers;          /* how many such tiles */
    int64_t bytes;           /* in one element */
    /* Each row starts where the one before ends. Short rows are only fast if they do. */
    bool dst_packed, src_packed;
} fh_tile;

/* Rows of fewer bytes than this are short. */
enum { FH_SHORT_ROW = 16 };

typedef struct {
    void (*transpose)(const fh_tile *tile);
} fh_transpose_kernels;

FH_ISA_DECLARE(fh_transpose_kernels, fh_transpose_kernels);

#endif
