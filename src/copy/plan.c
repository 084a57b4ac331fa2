#include "copy/plan.h"

#include "core/dtype.h"

const char fh_zeros[FH_WIDEST_ELEMENT];

static void add_dim(fh_plan *plan, fh_dim dim)
{
    if (dim.size == 1)
        return;
    int d = plan->rank++;
    plan->dims[d] = dim;
    if (dim.dst_stride < 0)
        fh_plan_flip(plan, d);
    for (dim = plan->dims[d]; d > 0 && plan->dims[d - 1].dst_stride > dim.dst_stride; d--)
        plan->dims[d] = plan->dims[d - 1];
    plan->dims[d] = dim;
}

static void merge_dims(fh_plan *plan)
{
    int last = 0;
    for (int d = 1; d < plan->rank; d++) {
        fh_dim *inner = &plan->dims[last];
        const fh_dim outer = plan->dims[d];
        if (fh_continues(inner->size, inner->dst_stride, outer.dst_stride) &&
            fh_continues(inner->size, inner->src_stride, outer.src_stride))
            inner->size *= outer.size;
        else
            plan->dims[++last] = outer;
    }
    plan->rank = plan->rank ? last + 1 : 0;
}

/* Turns dims[0] into a wide element, if it is a short run that the copy keeps together. */
static void widen_element(fh_plan *plan)
{
    fh_mover *mover = &plan->mover;
    const fh_dim run = plan->dims[0];
    const int64_t larger = fh_max(mover->dst_bytes, mover->src_bytes);
    const bool adjacent = run.dst_stride == mover->dst_bytes &&
                          (run.src_stride == mover->src_bytes || plan->src == fh_zeros);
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
    plan->dst = box->dst;
    plan->src = box->src ? box->src : fh_zeros;
    plan->rank = 0;
    plan->element_padding = 0;
    plan->line_padding = box->padding * item_size;
    if (!box->src) {
        cast = (fh_cast){FH_UINT8, FH_UINT8, 0};
        add_dim(plan, (fh_dim){item_size, 1, 0});
    }
    for (int32_t d = box->rank - 1; d >= 0; d--) {
        const fh_dim dim = box->dims[d];
        add_dim(plan, (fh_dim){dim.size, dim.dst_stride, box->src ? dim.src_stride : 0});
    }
    merge_dims(plan);
    fh_mover_init(&plan->mover, cast);

    /* A padded run of one item was dropped, but the padding needs a run to follow. */
    const bool lone_item =
        box->padding && plan->rank && plan->dims[0].dst_stride > plan->mover.dst_bytes;
    if (lone_item || plan->rank == 0) {
        for (int d = plan->rank++; d > 0; d--)
            plan->dims[d] = plan->dims[d - 1];
        plan->dims[0] = (fh_dim){1, plan->mover.dst_bytes, box->src ? plan->mover.src_bytes : 0};
    }
    widen_element(plan);
}
