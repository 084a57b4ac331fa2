/*
 * How a plan is cut into tiles. A tile's "across" axis is adjacent in dst and its "down" axis in
 * src. Either may be made of several dimensions, so that short ones still fill cache lines.
 */
#ifndef FH_COPY_TILING_H
#define FH_COPY_TILING_H

#include "copy/plan.h"

enum { FH_MAX_DIGITS = 12 };

/* An axis is near on the side where it is adjacent, and far on the other. */
typedef struct {
    int64_t size;
    int64_t step; /* in bytes, on the near side */
    /* A position on the axis is a number whose digits, lowest first, index its dimensions. */
    int digit_count;
    struct {
        int64_t size, far_stride;
    } digits[FH_MAX_DIGITS];
    int64_t period; /* positions in one turn of the highest digit */
    int64_t block;  /* positions in a tile; the last tile takes what remains, up to half more */
    int64_t blocks;
    int64_t longest; /* the most positions that any tile has */
    int loop;        /* which of the loops counts the blocks */
} fh_axis;

typedef struct {
    fh_axis across, down;
    /* Small tiles are stacked along one more dimension, this many at a time. */
    fh_dim stack;
    int64_t layers;
    int stack_loop;

    int64_t bytes;   /* in an element while it is transposed */
    int64_t padding; /* elements at the end of across that are zeros, and not in src */
    /* src's rows are first brought into a buffer; dst's rows leave through one. */
    bool staged, drained;
    bool casts_first;            /* while staging, and otherwise while draining */
    bool dst_packed, src_packed; /* within any tile, each row starts where the one before ends */
    bool streaming;
    int64_t skew;  /* elements past its block that a tile needs, to end each row on a cache line */
    int64_t strip; /* rows of dst that are transposed and drained together */

    int loop_count;
    fh_dim loops[FH_MAX_RANK + 2]; /* over the tiles, fastest first */
} fh_tiling;

/* May flip a dimension of the plan. The result does not depend on the instruction set. */
void fh_choose_tiling(fh_tiling *tiling, fh_plan *plan, bool streaming);

#endif
