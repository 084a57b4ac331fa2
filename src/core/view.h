/* Checking views, and finding which bytes they address. */
#ifndef FH_CORE_VIEW_H
#define FH_CORE_VIEW_H

#include "core/dtype.h"

#include <foothill/view.h>

/* The addresses from begin to end - 1. */
typedef struct {
    uintptr_t begin, end;
} fh_span;

static inline fh_span fh_span_of(const void *start, int64_t bytes)
{
    return (fh_span){(uintptr_t)start, (uintptr_t)start + (uintptr_t)bytes};
}

static inline bool fh_spans_meet(fh_span a, fh_span b)
{
    return a.begin < b.end && b.begin < a.end;
}

/* Checks rank and shape alone, and gives the number of elements. name begins the message. */
FH_NODISCARD fh_status fh_check_shape(const fh_view *view, const char *name, int64_t *count,
                                      fh_error *err);

/* As fh_view_count, with a name for the message. Also gives the view's span. */
FH_NODISCARD fh_status fh_check_view(const fh_view *view, const char *name, int64_t *count,
                                     fh_span *span, fh_error *err);

/* The rest take views that passed the check. */

static inline int64_t fh_element_count(const fh_view *view)
{
    uint64_t count = 1; /* may wrap before it meets a size of 0 */
    for (int32_t d = 0; d < view->rank; d++)
        count *= (uint64_t)view->shape[d];
    return (int64_t)count;
}

/* What the elements would take if they were adjacent. */
static inline int64_t fh_view_bytes(const fh_view *view)
{
    return fh_element_count(view) * fh_item_size(view->dtype);
}

/* From the view's lowest byte to its highest. {0, 0} if it has no elements. */
fh_span fh_view_span(const fh_view *view);

/* Whether the elements are adjacent and in row-major order. */
bool fh_view_is_contiguous(const fh_view *view);

/* Writes rank strides in bytes, with 0 for a dimension of size 1. The view must have elements. */
void fh_view_byte_strides(const fh_view *view, int64_t *strides);

/* Such as "[2, 3]", for messages. Long shapes are cut short. */
typedef struct {
    char text[160];
} fh_shape_text;

fh_shape_text fh_describe_shape(int32_t rank, const int64_t *shape);

#endif
