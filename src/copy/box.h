/* The engine's one job, for the layers above: a strided copy with a cast, already checked. */
#ifndef FH_COPY_BOX_H
#define FH_COPY_BOX_H

#include "kernels/convert.h"
#include "kernels/move.h"

#include <foothill/view.h>

static inline fh_cast fh_cast_between(const fh_view *dst, const fh_view *src)
{
    return (fh_cast){dst->dtype, src->dtype, dst->flags ^ src->flags};
}

/* Any number of dimensions in any order; sizes of 1 cost nothing, and a size of 0 is allowed. */
typedef struct {
    void *dst;
    const void *src; /* NULL fills the box with zero bytes */
    int32_t rank;
    const fh_dim *dims;
    /*
     * Zero elements to write after each run along dims[rank - 1], whose dst_stride must then be
     * the element's size. That is how 3 channels fill a block of 16.
     */
    int64_t padding;
} fh_box;

static inline bool fh_box_is_empty(const fh_box *box)
{
    for (int32_t d = 0; d < box->rank; d++) {
        if (box->dims[d].size == 0)
            return true;
    }
    return false;
}

/*
 * Copies the boxes as one job, in any order and on any threads. It cannot fail. The cast must be
 * one that fh_check_cast allows, and no byte that a box writes may be otherwise read or written.
 */
void fh_copy_boxes(const fh_box *boxes, size_t count, fh_cast cast);

#endif
