/** A strided window onto memory that someone else owns. */
#ifndef FOOTHILL_VIEW_H
#define FOOTHILL_VIEW_H

#include <foothill/dtype.h>

FH_BEGIN_DECLS

#define FH_MAX_RANK 64

/** The view's values are the conjugates, or the negations, of what its memory holds. */
enum { FH_VIEW_CONJUGATE = 1, FH_VIEW_NEGATE = 2 };

typedef struct {
    void *data; /**< element [0, ..., 0], at any alignment; may be NULL if there are no elements */
    fh_dtype dtype;
    int32_t rank;           /**< 0 to FH_MAX_RANK */
    const int64_t *shape;   /**< rank sizes, none negative */
    const int64_t *strides; /**< in elements, of any sign; NULL means row-major */
    uint32_t flags;         /**< FH_VIEW_* bits */
} fh_view;

/** Checks that view is well formed and gives its number of elements. */
FH_API FH_NODISCARD fh_status fh_view_count(const fh_view *view, int64_t *count, fh_error *err);

/**
 * Whether some byte belongs to both of two well-formed views: false for x[::2] and x[1::2].
 *
 * Strides so tangled that a few thousand steps cannot decide count as overlapping.
 */
FH_API bool fh_views_overlap(const fh_view *a, const fh_view *b);

/** False if each stride of a well-formed view steps over all that the smaller ones reach. */
FH_API bool fh_view_overlaps_itself(const fh_view *view);

FH_END_DECLS

#endif
