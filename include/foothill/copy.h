/** Strided copies with a cast, singly and in lists. */
#ifndef FOOTHILL_COPY_H
#define FOOTHILL_COPY_H

#include <foothill/view.h>

FH_BEGIN_DECLS

/**
 * Copies src into dst, converting each element to dst's dtype.
 *
 * src broadcasts to dst's shape, as in NumPy. No byte outside dst is written, and none
 * before src's lowest element or after its highest is read. If the views overlap, the result
 * is as if src had been read first; only then is a temporary of src's size needed.
 *
 * Casts equal PyTorch's on the CPU bit for bit, except that any NaN may stand for a NaN.
 * A float becomes an integer by truncation to int64, which then wraps to the
 * destination's width. NaN and values beyond int64 count as INT64_MIN, except that
 * uint64 holds every value below 2^64.
 *
 * Returns FH_ERR_SHAPE if src does not broadcast, FH_ERR_DTYPE for a cast to or from an
 * opaque dtype, and FH_ERR_OVERLAP if dst has stride 0 in a dimension larger than 1.
 */
FH_API FH_NODISCARD fh_status fh_copy(const fh_view *dst, const fh_view *src, fh_error *err);

/**
 * Equals fh_copy(&dsts[i], &srcs[i]) for each i in order, also where pairs overlap each other.
 *
 * Threads share the work by bytes across the list. Every pair is checked before any is copied.
 */
FH_API FH_NODISCARD fh_status fh_copy_list(const fh_view *dsts, const fh_view *srcs, size_t count,
                                           fh_error *err);

/**
 * Gives where each part starts in the parts' flat concatenation, in elements.
 *
 * offsets has room for count + 1 values, and the last is the total. Only shapes are read.
 */
FH_API FH_NODISCARD fh_status fh_flat_offsets(const fh_view *parts, size_t count, int64_t *offsets,
                                              fh_error *err);

/**
 * Concatenates the parts, each in row-major order, into flat, converting to its dtype.
 *
 * Returns FH_ERR_SHAPE unless flat has rank 1, stride 1 and as many elements as the parts.
 */
FH_API FH_NODISCARD fh_status fh_flatten(const fh_view *flat, const fh_view *parts, size_t count,
                                         fh_error *err);

FH_END_DECLS

#endif
