#include "copy/box.h"

#include "core/dtype.h"
#include "kernels/convert.h"

#include <string.h>

static void copy_from(const fh_box *box, int32_t d, char *dst, const char *src, fh_cast cast)
{
    const size_t size = (size_t)fh_item_size(cast.dst);
    if (d == box->rank) {
        if (!src)
            memset(dst, 0, size);
        else if (cast.dst == cast.src && !cast.flags)
            memcpy(dst, src, size);
        else
            fh_convert_element(dst, cast.dst, src, cast.src, cast.flags);
        return;
    }
    const fh_dim dim = box->dims[d];
    const bool last = d == box->rank - 1;
    if (last && src && cast.dst == cast.src && !cast.flags && dim.dst_stride == (int64_t)size &&
        dim.src_stride == (int64_t)size)
        memcpy(dst, src, (size_t)dim.size * size);
    else
        for (int64_t i = 0; i < dim.size; i++)
            copy_from(box, d + 1, dst + i * dim.dst_stride, src ? src + i * dim.src_stride : NULL,
                      cast);
    if (last)
        memset(dst + (size_t)dim.size * size, 0, (size_t)box->padding * size);
}

void fh_copy_boxes(const fh_box *boxes, size_t count, fh_cast cast)
{
    for (const fh_box *box = boxes; box < boxes + count; box++) {
        bool empty = false;
        for (int32_t d = 0; d < box->rank; d++)
            empty |= box->dims[d].size == 0;
        if (!empty)
            copy_from(box, 0, box->dst, box->src, cast);
    }
}
