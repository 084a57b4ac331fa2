#include "copy/mover.h"

#include "core/arithmetic.h"

enum { BUFFER_BYTES = 2048 };

/* Casts want adjacent items, so elements are gathered before the cast and scattered after it. */
static void cast_through_buffers(const fh_mover *m, char *dst, int64_t dst_step, const char *src,
                                 int64_t src_step, int64_t count)
{
    _Alignas(64) char gathered[BUFFER_BYTES], converted[BUFFER_BYTES];
    const bool gathers = src_step != m->src_bytes, scatters = dst_step != m->dst_bytes;
    const int64_t chunk = BUFFER_BYTES / fh_max(m->dst_bytes, m->src_bytes);
    for (; count > 0; count -= chunk, dst += chunk * dst_step, src += chunk * src_step) {
        const int64_t n = fh_min(count, chunk);
        if (gathers)
            m->kernels->move(gathered, m->src_bytes, src, src_step, n, m->src_bytes);
        fh_convert(&m->converter, scatters ? converted : dst, gathers ? gathered : src,
                   n * m->items);
        if (scatters)
            m->kernels->move(dst, dst_step, converted, m->dst_bytes, n, m->dst_bytes);
    }
}

void fh_cast_line(const fh_mover *mover, char *dst, int64_t dst_step, const char *src,
                  int64_t src_step, int64_t count)
{
    /* The first result can be repeated, unless the next would overwrite part of it. */
    if (src_step == 0 && count > 1 && fh_abs(dst_step) >= mover->dst_bytes) {
        fh_convert(&mover->converter, dst, src, mover->items);
        mover->kernels->move(dst + dst_step, dst_step, dst, 0, count - 1, mover->dst_bytes);
    } else if (mover->items >= 2 * FH_CAST_BLOCK) {
        for (int64_t i = 0; i < count; i++)
            fh_convert(&mover->converter, dst + i * dst_step, src + i * src_step, mover->items);
    } else {
        cast_through_buffers(mover, dst, dst_step, src, src_step, count);
    }
}
