/* Transposing a tile whose rows may lie anywhere. */
#ifndef FH_KERNELS_TRANSPOSE_H
#define FH_KERNELS_TRANSPOSE_H

#include "core/isa.h"
#include "kernels/lookahead.h"

/*
 * Elements of 1, 2, 4 and 8 bytes are transposed in vectors, if both sides' rows have at least
 * FH_LANE bytes. One side's may be shorter, if they are roomy; or if they are channels that adjoin,
 * and the other side's have FH_LINE bytes.
 */
enum { FH_LANE = 16, FH_MOST_CHANNELS = 9 };

/* Whether a row of this many elements has a kernel of its own, as in an image or a 3x3 filter. */
static inline bool fh_are_channels(int64_t count, int64_t bytes)
{
    return count > 1 && count <= FH_MOST_CHANNELS &&
           (count % 2 || (count <= 4 && count * bytes <= FH_LANE));
}

/* Each row has its own offset, so that several dimensions can make up one side of a tile. */
typedef struct {
    char *base;
    const int64_t *offsets; /* in bytes */
    /*
     * Unless 0, the distance from each row to the next, which is faster than the list. It need only
     * hold within groups of rows, as many as a lane has elements, if a layer has whole groups.
     */
    int64_t pitch;
    bool roomy; /* the rows ascend in a buffer, with FH_LANE spare bytes at its end */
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
