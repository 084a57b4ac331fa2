/*
 * Programs repeat their copies at new addresses, and checking and planning a small one takes
 * longer than moving it. So each thread remembers its recent plans.
 */
#ifndef FH_COPY_MEMO_H
#define FH_COPY_MEMO_H

#include "copy/box.h"
#include "core/view.h"

/* The functions that remember. */
typedef enum { FH_COPYING, FH_PACKING, FH_UNPACKING, FH_PACKING_AS, FH_UNPACKING_AS } fh_verb;

/* 0 where the verb has none. */
typedef struct {
    fh_verb verb;
    int32_t format, c0, item_size;
    int64_t image_bytes, storage_bytes;
} fh_terms;

/* All that a call's checks and plans depend on, but for the views' addresses. */
typedef struct {
    const fh_view *dst, *src;
    fh_terms terms;
} fh_request;

/* Does the request, which need not be valid, if this thread remembers how and nothing overlaps. */
bool fh_repeat(const fh_request *request);

/*
 * As fh_copy_boxes, for the boxes that a valid request comes to, which lie within the two spans.
 * Remembers them unless request is NULL.
 */
void fh_copy_and_remember(const fh_request *request, fh_span dst, fh_span src, const fh_box *boxes,
                          size_t count, fh_cast cast);

#endif
