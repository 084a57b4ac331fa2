/* Transposes that take less time than choosing a tiling would: a few small, plain matrices. */
#include "copy/plan.h"
#include "copy/walk.h"
#include "kernels/transpose.h"

enum { MOST_BYTES = 16384, LONGEST_SIDE = 128, MOST_MATRICES = 16 };

/* The dimension after the first that is adjacent in src, or 0. */
static int adjacent_in_src(const fh_plan *plan)
{
    int d = plan->rank - 1;
    while (d > 0 && plan->dims[d].src_stride != plan->mover.src_bytes)
        d--;
    return d;
}

bool fh_copy_small_matrices(fh_plan *plan, const fh_share *share)
{
    const int64_t bytes = plan->mover.dst_bytes;
    const int d = adjacent_in_src(plan);
    const fh_dim *across = &plan->dims[0], *down = &plan->dims[d];
    const int64_t width = across->size, height = down->size;
    if (!fh_is_whole(share) || fh_plan_bytes(plan) > MOST_BYTES || fh_mover_casts(&plan->mover) ||
        plan->line_padding || d == 0 || across->dst_stride != bytes ||
        fh_max(width, height) > LONGEST_SIDE || plan->count > MOST_MATRICES * width * height)
        return false;

    int64_t dst_offsets[LONGEST_SIDE], src_offsets[LONGEST_SIDE];
    fh_list_multiples(dst_offsets, height, down->dst_stride);
    fh_list_multiples(src_offsets, width, across->src_stride);
    fh_tile tile = {{NULL, dst_offsets, down->dst_stride == width * bytes, false},
                    {NULL, src_offsets, across->src_stride == height * bytes, false},
                    width,
                    height,
                    1,
                    bytes,
                    false,
                    NULL};
    plan->dims[d].size = 1;
    fh_walk walk;
    fh_walk_start(&walk, plan->dims + 1, plan->rank - 1, 0);
    do {
        tile.dst.base = plan->dst + walk.dst;
        tile.src.base = (char *)plan->src + walk.src;
        FH_ISA_PICK(fh_transpose_kernels)->transpose(&tile);
    } while (fh_walk_on(&walk));
    return true;
}
