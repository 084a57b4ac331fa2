/* Carrying elements, each one or more adjacent items, along one dimension and through a cast. */
#ifndef FH_COPY_MOVER_H
#define FH_COPY_MOVER_H

#include "kernels/convert.h"
#include "kernels/move.h"

typedef struct {
    const fh_move_kernels *kernels;
    fh_converter converter;
    int64_t items;                /* in an element */
    int64_t dst_bytes, src_bytes; /* in an element */
} fh_mover;

/* Starts with elements of one item. */
static inline void fh_mover_init(fh_mover *mover, fh_cast cast)
{
    mover->kernels = FH_ISA_PICK(fh_move_kernels);
    fh_converter_init(&mover->converter, cast);
    mover->items = 1;
    mover->dst_bytes = mover->converter.dst_size;
    mover->src_bytes = mover->converter.src_size;
}

static inline bool fh_mover_casts(const fh_mover *mover)
{
    return mover->converter.step_count > 0;
}

void fh_cast_line(const fh_mover *mover, char *dst, int64_t dst_step, const char *src,
                  int64_t src_step, int64_t count);

/* Steps are in bytes. */
static inline void fh_move_line(const fh_mover *mover, char *dst, int64_t dst_step, const char *src,
                                int64_t src_step, int64_t count)
{
    if (!fh_mover_casts(mover))
        mover->kernels->move(dst, dst_step, src, src_step, count, mover->dst_bytes);
    else if (dst_step == mover->dst_bytes && src_step == mover->src_bytes)
        fh_convert(&mover->converter, dst, src, count * mover->items);
    else
        fh_cast_line(mover, dst, dst_step, src, src_step, count);
}

#endif
