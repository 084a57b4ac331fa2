/* Moving elements along one dimension, unchanged. */
#ifndef FH_KERNELS_MOVE_H
#define FH_KERNELS_MOVE_H

#include "core/isa.h"
#include "kernels/lookahead.h"

/* Strides are in bytes, of any sign, and need not be multiples of the element's size. */
typedef struct {
    int64_t size, dst_stride, src_stride;
} fh_dim;

typedef struct {
    /* Copies count elements of this many bytes. Steps are in bytes, of any sign, or 0 in src. */
    void (*move)(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                 int64_t bytes);
    /* The same for several lines, which saves choosing a kernel for each. */
    void (*move_lines)(char *dst, const char *src, const fh_dim *line, const fh_dim *lines,
                       int64_t bytes);
    /* Copies this many bytes from and to the offsets number 0, every, 2 * every... below count. */
    void (*move_rows)(char *dst, const int64_t *dst_rows, const char *src, const int64_t *src_rows,
                      int64_t count, int64_t every, int64_t bytes);
    /*
     * As memcpy, but whole cache lines go straight to memory; call fh_stream_fence at the end.
     * Meanwhile it works on ahead, unless that is NULL.
     */
    void (*stream)(char *dst, const char *src, int64_t bytes, fh_lookahead *ahead);
} fh_move_kernels;

FH_ISA_DECLARE(fh_move_kernels, fh_move_kernels);

/* Orders this thread's streaming stores before whatever it does next. */
static inline void fh_stream_fence(void)
{
#if defined(__x86_64__)
    __builtin_ia32_sfence();
#endif
}

#endif
