/* Transposing a tile whose rows may lie anywhere. */
#ifndef FH_KERNELS_TRANSPOSE_H
#define FH_KERNELS_TRANSPOSE_H

#include "core/isa.h"
#include "kernels/lookahead.h"

/*
 * Elements of 1, 2, 4 and 8 bytes are transposed in vectors, if both sides' rows have at least
 * FH_LANE bytes. One side's may be shorter, if they are roomy; or if they are packed, have at most
 * FH_MOST_CHANNELS elements, and the other side's have FH_CHANNEL_BYTES.
 */
enum { FH_LANE = 16, FH_MOST_CHANNELS = 4, FH_CHANNEL_BYTES = 128 };

/* Each row has its own offset, so that several dimensions can make up one side of a tile. */
typedef struct {
    char *base;
    const int64_t *offsets; /* in bytes */
    bool packed;            /* in each layer, a row starts where the one before ends */
    bool roomy;             /* the rows ascend in a buffer, with FH_LANE spare bytes at its end */
} fh_rows;

/* Element x of dst's row y is element y of src's row x. A row's elements are adjacent. */
typedef struct {
    fh_rows dst, src;
    int64_t width, height; /* of dst, in elements */
    int64_t layers;        /* how many such tiles follow each other in the lists of offsets */
    int64_t bytes;         /* in one element */
    /* Write around the caches. dst's rows are whole cache lines, or half lines that adjoin. */
    bool streams;
    fh_lookahead *ahead; /* or NULL */
} fh_tile;

typedef struct {
    void (*transpose)(const fh_tile *tile);
} fh_transpose_kernels;

FH_ISA_DECLARE(fh_transpose_kernels, fh_transpose_kernels);

#endif
