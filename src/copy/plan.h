/* A box reduced to the fewest dimensions, and the ways to copy one. */
#ifndef FH_COPY_PLAN_H
#define FH_COPY_PLAN_H

#include "copy/box.h"
#include "copy/mover.h"
#include "core/arena.h"

/* A run of items that is adjacent on both sides is one element, up to this many bytes. */
enum { FH_WIDEST_ELEMENT = 2048 };

/* The source of a box that has none. */
extern const char fh_zeros[FH_WIDEST_ELEMENT];

typedef struct fh_tiles fh_tiles;

/* It holds no address of the box's, so that it can be run anywhere. */
typedef struct {
    int64_t dst, src; /* where it starts, in bytes from the box's own start */
    bool reads_zeros;
    const fh_tiles *tiles; /* or NULL to go line by line */
    fh_mover mover;
    int64_t element_padding; /* zero bytes after each element */
    int64_t line_padding;    /* zero bytes after each run along dims[0] */
    int64_t count;           /* of elements */
    int rank;                /* at least 1 */
    /* By rising dst_stride, none negative. Only the first may have size 1. */
    fh_dim dims[FH_MAX_RANK];
} fh_plan;

/* The box must have elements. Leaves tiles NULL. */
void fh_plan_box(fh_plan *plan, const fh_box *box, fh_cast cast);

/* What the copy reads and writes in all. */
static inline int64_t fh_plan_bytes(const fh_plan *plan)
{
    return plan->count * (plan->mover.dst_bytes + plan->mover.src_bytes);
}

/* Makes dims[d] run the other way. */
static inline void fh_plan_flip(fh_plan *plan, int d)
{
    fh_dim *dim = &plan->dims[d];
    plan->dst += (dim->size - 1) * dim->dst_stride;
    plan->src += (dim->size - 1) * dim->src_stride;
    *dim = (fh_dim){dim->size, -dim->dst_stride, -dim->src_stride};
}

/* The part of a copy that one call does: from begin / whole of it to end / whole. */
typedef struct {
    int64_t begin, end, whole;
    bool streaming;
    bool frugal;        /* do without the thread's scratch */
    int percent_cached; /* of a streaming copy by lines */
} fh_share;

static inline bool fh_is_whole(const fh_share *share)
{
    return share->end - share->begin == share->whole;
}

/* Where the fraction at / whole falls among count units of work. */
static inline int64_t fh_unit_at(int64_t at, int64_t whole, int64_t count)
{
    return at == 0 ? 0 : at == whole ? count : (int64_t)((__int128)count * at / whole);
}

/* The two ways to run a plan take the addresses at which it starts. */

/* Goes along dims[0]. Right for any plan, and fast if src runs the same way. */
void fh_copy_lines(const fh_plan *plan, char *dst, const char *src, const fh_share *share);

/* Whether tiles would be faster. */
bool fh_plan_wants_tiles(const fh_plan *plan, const fh_share *share);

/*
 * Sets tiles, for shares like this one, unless they do not fit in room. They depend on the box's
 * dst only if the share streams.
 */
bool fh_plan_tiles(fh_plan *plan, const void *dst, const fh_share *share, fh_arena *room);

/*
 * Transposes tile by tile, with buffers at scratch or, if that is NULL, in the thread's. Returns
 * false, with nothing done, if the thread has none.
 */
bool fh_copy_tiles(const fh_plan *plan, char *dst, const char *src, const fh_share *share,
                   char *scratch);

#endif
