/*
 * How a plan is cut into tiles. A tile's "across" axis is adjacent in dst and its "down" axis in
 * src. Either may be made of several dimensions, so that short ones still fill cache lines.
 */
#ifndef FH_COPY_TILING_H
#define FH_COPY_TILING_H

#include "copy/plan.h"

enum { FH_MAX_DIGITS = 12 };

/* An axis runs along the rows of its near side, and counts the rows of its far side. */
typedef struct {
    int64_t size;
    int64_t step; /* in bytes, on the near side */
    /* A position on the axis is a number whose digits, lowest first, index its dimensions. */
    int digit_count;
    struct {
        int64_t size, far_stride;
    } digits[FH_MAX_DIGITS];
    int64_t period; /* positions in one step of the highest digit */
    int64_t group;  /* the far side's rows adjoin each other in groups of this many */
    int64_t block;  /* positions in a tile; the last tile takes what remains, up to half more */
    int64_t blocks;
    int64_t pitch;   /* of the far side's rows, where fh_rows may have one */
    int64_t longest; /* the most positions that any tile has */
} fh_tile_axis;

typedef struct {
    fh_tile_axis across, down;
    fh_dim stack;    /* one more dimension, along which small tiles are done together */
    int64_t layers;  /* how many at a time */
    int64_t bytes;   /* in an element while it is transposed */
    int64_t padding; /* elements at the end of across that are zeros, and not in src */

    bool stages;      /* src's rows are first brought into a buffer */
    bool drains;      /* dst's rows leave through one */
    bool casts_first; /* while staging */
    bool casts_last;  /* while draining */
    bool streams;
    bool looks_ahead;
    int64_t strip; /* rows of dst that go through the buffers together */
    int64_t skew;  /* elements past its block that a tile needs, to end each row on a cache line */

    /* Over the tiles, starting with across. The three that count blocks have no strides. */
    int loop_count, down_loop, stack_loop;
    fh_dim loops[FH_MAX_RANK + 2];
} fh_tiling;

/* A tile's last strip takes what remains, up to half more. */
static inline int64_t fh_longest_strip(const fh_tiling *t)
{
    return fh_min(t->down.longest, t->strip + t->strip / 2);
}

/* May flip a dimension of the plan. The result does not depend on the instruction set. */
void fh_choose_tiling(fh_tiling *tiling, fh_plan *plan, const void *dst, const fh_share *share);

#endif
