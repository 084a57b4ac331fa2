/* Judging a copy without running it. */
#ifndef FH_COPY_CHECK_H
#define FH_COPY_CHECK_H

#include "copy/box.h"
#include "core/view.h"

/* Both dtypes must be valid. */
FH_NODISCARD fh_status fh_check_cast(fh_cast cast, fh_error *err);

/* Returns what fh_copy would, short of running out of memory. */
FH_NODISCARD fh_status fh_check_copy(const fh_view *dst, const fh_view *src, fh_error *err);

/* What a copy touches. */
typedef struct {
    int64_t dst_count, src_count;
    fh_span dst, src;
} fh_copy_extent;

/* fh_check_copy, keeping what it found out. */
FH_NODISCARD fh_status fh_measure_copy(const fh_view *dst, const fh_view *src,
                                       fh_copy_extent *extent, fh_error *err);

/* Checks the parts' shapes alone, and adds up their elements. */
FH_NODISCARD fh_status fh_count_parts(const fh_view *parts, size_t count, int64_t *total,
                                      fh_error *err);

/* Returns what fh_flatten would, short of running out of memory. */
FH_NODISCARD fh_status fh_check_flatten(const fh_view *flat, const fh_view *parts, size_t count,
                                        fh_error *err);

/* Describes a checked copy as a box, with src broadcast. dims needs room for dst->rank. */
fh_box fh_box_between(const fh_view *dst, const fh_view *src, fh_dim *dims);

#endif
