/* The set of bytes that a view touches, whatever its dtype and the order of its dimensions. */
#ifndef FH_DEVICE_FOOTPRINT_H
#define FH_DEVICE_FOOTPRINT_H

#include "core/view.h"

enum { FH_FOOTPRINT_RANK = 8 };

/* Dimension 0 is a run of adjacent bytes. Strides are in bytes, and ascend. */
typedef struct {
    char *data; /* the lowest byte */
    int32_t rank;
    int64_t shape[FH_FOOTPRINT_RANK];
    int64_t strides[FH_FOOTPRINT_RANK];
} fh_footprint;

/*
 * view is well formed and has elements. Dimensions that do not fit after merging are left out,
 * which could hide a race but never invents one.
 */
void fh_footprint_of(fh_footprint *footprint, const fh_view *view);

fh_span fh_footprint_span(const fh_footprint *footprint);

bool fh_footprints_overlap(const fh_footprint *a, const fh_footprint *b);

/* True only if every byte of inner is in outer. May miss that for unlike strides. */
bool fh_footprint_covers(const fh_footprint *outer, const fh_footprint *inner);

typedef void fh_run_visitor(char *begin, char *end, void *context);
void fh_footprint_visit_runs(const fh_footprint *footprint, fh_run_visitor *visit, void *context);

#endif
