/*
 * Prefetching rows a little at a time, between other work. Memory is at its fastest when the next
 * tile is read while this one is written, and the hardware cannot guess where that tile lies.
 */
#ifndef FH_KERNELS_LOOKAHEAD_H
#define FH_KERNELS_LOOKAHEAD_H

#include "core/cache.h"

enum { FH_UNIT_PACE = 256 };

typedef struct {
    uintptr_t at, row_end; /* what is left of the current row */
    const char *base;
    const int64_t *rows, *rows_end; /* the offsets of the rows after it */
    int64_t row_bytes;
    int64_t pace; /* bytes to fetch for every FH_UNIT_PACE bytes of work */
} fh_lookahead;

static inline __attribute__((always_inline)) void fh_look_ahead(fh_lookahead *a, int64_t work)
{
    enum { WORK_PER_LINE = FH_LINE * FH_UNIT_PACE };
    uintptr_t at = a->at, row_end = a->row_end;
    for (int64_t due = work * a->pace; due > 0; due -= WORK_PER_LINE, at += FH_LINE) {
        if (at >= row_end) {
            if (a->rows == a->rows_end)
                break;
            at = (uintptr_t)a->base + (uintptr_t)*a->rows++;
            a->row_end = row_end = at + (uintptr_t)a->row_bytes;
            at -= at % FH_LINE;
        }
        __builtin_prefetch((const void *)at, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
    }
    a->at = at;
}

#endif
