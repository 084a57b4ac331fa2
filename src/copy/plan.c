#include "copy/plan.h"

#include "copy/walk.h"
#include "core/dtype.h"

const char fh_zeros[FH_WIDEST_ELEMENT];

/* Keeps the dimensions in order, and running forwards in dst. */
static inline void add_dim(fh_plan *plan, int64_t size, int64_t dst_stride, int64_t src_stride)
{
    int d = plan->rank++;
    for (; d > 0 && plan->dims[d - 1].dst_stride > fh_abs(dst_stride); d--)
        plan->dims[d] = plan->dims[d - 1];
    plan->dims[d] = (fh_dim){size, dst_stride, src_stride};
    if (dst_stride < 0)
        fh_plan_flip(plan, d);
}

static void merge_dims(fh_plan *plan)
{
    int last = 0;
    for (int d = 1; d < plan->rank; d++) {
        fh_dim *inner = &plan->dims[last];
        const fh_dim *outer = &plan->dims[d];
        if (fh_continues(inner->size, inner->dst_stride, outer->dst_stride) &&
            fh_continues(inner->size, inner->src_stride, outer->src_stride))
            inner->size *= outer->size;
        else if (++last < d)
            plan->dims[last] = *outer;
    }
    plan->rank = last + 1;
}

/* Turns dims[0] into a wide element, if it is a short run that the copy keeps together. */
static void widen_element(fh_plan *plan)
{
    fh_mover *mover = &plan->mover;
    const fh_dim run = plan->dims[0];
    const int64_t larger = fh_max(mover->dst_bytes, mover->src_bytes);
    const bool adjacent = run.dst_stride == mover->dst_bytes &&
                          (run.src_stride == mover->src_bytes || plan->reads_zeros);
    if (plan->rank < 2 || !adjacent || run.size * larger + plan->line_padding > FH_WIDEST_ELEMENT)
        return;
    mover->items = run.size;
    mover->dst_bytes *= run.size;
    mover->src_bytes *= run.size;
    plan->element_padding = plan->line_padding;
    plan->line_padding = 0;
    plan->rank--;
    for (int d = 0; d < plan->rank; d++)
        plan->dims[d] = plan->dims[d + 1];
}

void fh_plan_box(fh_plan *plan, const fh_box *box, fh_cast cast)
{
    const int64_t item_size = fh_item_size(cast.dst);
    plan->dst = plan->src = 0;
    plan->reads_zeros = !box->src;
    plan->tiles = NULL;
    plan->rank = 0;
    plan->element_padding = 0;
    plan->line_padding = box->padding * item_size;
    fh_mover_init(&plan->mover, box->src ? cast : (fh_cast){FH_UINT8, FH_UINT8, 0});
    if (!box->src)
        add_dim(plan, item_size, 1, 0);
    else if (box->padding && box->dims[box->rank - 1].size == 1)
        add_dim(plan, 1, item_size, plan->mover.src_bytes); /* for the padding to follow */
    for (int32_t d = box->rank - 1; d >= 0; d--) {
        const fh_dim *dim = &box->dims[d];
        if (dim->size > 1)
            add_dim(plan, dim->size, dim->dst_stride, box->src ? dim->src_stride : 0);
    }
    if (plan->rank == 0)
        add_dim(plan, 1, item_size, plan->mover.src_bytes);
    merge_dims(plan);
    widen_element(plan);
    plan->count = fh_count_positions(plan->dims, plan->rank);
}
