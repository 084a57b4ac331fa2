/* An odometer over dimensions, of which the first turns fastest. */
#ifndef FH_COPY_WALK_H
#define FH_COPY_WALK_H

#include "copy/box.h"

typedef struct {
    const fh_dim *dims;
    int rank;
    int64_t dst, src; /* the offsets of the current position */
    int64_t index[FH_MAX_RANK + 2];
} fh_walk;

static inline int64_t fh_count_positions(const fh_dim *dims, int rank)
{
    int64_t count = 1;
    for (int d = 0; d < rank; d++)
        count *= dims[d].size;
    return count;
}

static inline void fh_walk_start(fh_walk *walk, const fh_dim *dims, int rank, int64_t position)
{
    walk->dims = dims;
    walk->rank = rank;
    walk->dst = walk->src = 0;
    for (int d = 0; d < rank; d++) {
        walk->index[d] = position ? position % dims[d].size : 0;
        position = position ? position / dims[d].size : 0;
        walk->dst += walk->index[d] * dims[d].dst_stride;
        walk->src += walk->index[d] * dims[d].src_stride;
    }
}

/* Takes steps that stay within the first dimension. */
static inline void fh_walk_skip(fh_walk *walk, int64_t steps)
{
    walk->index[0] += steps;
    walk->dst += steps * walk->dims[0].dst_stride;
    walk->src += steps * walk->dims[0].src_stride;
}

/* Returns false after the last position. */
static inline bool fh_walk_on(fh_walk *walk)
{
    for (int d = 0; d < walk->rank; d++) {
        const fh_dim *dim = &walk->dims[d];
        if (++walk->index[d] < dim->size) {
            walk->dst += dim->dst_stride;
            walk->src += dim->src_stride;
            return true;
        }
        walk->index[d] = 0;
        walk->dst -= (dim->size - 1) * dim->dst_stride;
        walk->src -= (dim->size - 1) * dim->src_stride;
    }
    return false;
}

#endif
