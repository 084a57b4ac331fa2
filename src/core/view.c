#include "core/view.h"

#include "core/dtype.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdio.h>

fh_shape_text fh_describe_shape(int32_t rank, const int64_t *shape)
{
    enum { LONGEST_ENTRY = sizeof ", -9223372036854775808, ...]" };
    fh_shape_text out = {"["};
    size_t used = 1;
    int32_t d = 0;
    for (; d < rank && used + LONGEST_ENTRY <= sizeof out.text; d++)
        used += (size_t)sprintf(out.text + used, "%s%" PRId64, d ? ", " : "", shape[d]);
    (void)sprintf(out.text + used, d < rank ? ", ...]" : "]");
    return out;
}

/* Not inlined, so that the text takes no stack unless it is needed. */
__attribute__((cold, noinline)) static void explain_shape(const fh_view *view, const char *name,
                                                          const char *fault, fh_error *err)
{
    fh_set_message(err, "%s of shape %s %s", name, fh_describe_shape(view->rank, view->shape).text,
                   fault);
}

fh_status fh_check_shape(const fh_view *view, const char *name, int64_t *count, fh_error *err)
{
    if (!view)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "%s is NULL", name);
    if (view->rank < 0 || view->rank > FH_MAX_RANK)
        return FH_FAIL(err, FH_ERR_SHAPE, "%s has rank %d, outside 0 to %d", name, view->rank,
                       FH_MAX_RANK);
    if (view->rank > 0 && !view->shape)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "%s has rank %d but its shape is NULL", name,
                       view->rank);

    int64_t product = 1;
    bool overflow = false, empty = false;
    for (int32_t d = 0; d < view->rank; d++) {
        if (view->shape[d] < 0)
            return explain_shape(view, name, "has a negative size", err), FH_ERR_SHAPE;
        empty |= view->shape[d] == 0;
        overflow |= __builtin_mul_overflow(product, view->shape[d], &product);
    }
    if (overflow && !empty)
        return explain_shape(view, name, "overflows a 63-bit count", err), FH_ERR_OVERFLOW;
    *count = product;
    return FH_OK;
}

/* Finds the span of a view that has count > 0 elements, unless something overflows. */
static bool measure(const fh_view *view, int64_t count, fh_span *span)
{
    const int64_t item_size = fh_item_size(view->dtype);
    int64_t below = 0, above = view->strides ? 1 : count, bytes;
    bool overflow = __builtin_mul_overflow(count, item_size, &bytes);
    for (int32_t d = 0; view->strides && d < view->rank; d++) {
        int64_t reach;
        overflow |= __builtin_mul_overflow(view->shape[d] - 1, view->strides[d], &reach);
        overflow |= reach < 0 ? __builtin_sub_overflow(below, reach, &below)
                              : __builtin_add_overflow(above, reach, &above);
    }
    overflow |= __builtin_mul_overflow(below, item_size, &below);
    overflow |= __builtin_mul_overflow(above, item_size, &above);
    overflow |= __builtin_add_overflow(below, above, &bytes);
    overflow |= __builtin_sub_overflow((uintptr_t)view->data, (uintptr_t)below, &span->begin);
    overflow |= __builtin_add_overflow((uintptr_t)view->data, (uintptr_t)above, &span->end);
    return !overflow;
}

fh_status fh_check_view(const fh_view *view, const char *name, int64_t *count, fh_span *span,
                        fh_error *err)
{
    FH_TRY(fh_check_shape(view, name, count, err));
    if (!fh_item_size(view->dtype))
        return FH_FAIL(err, FH_ERR_DTYPE, "%s has the unknown dtype %d", name, view->dtype);
    if (view->flags & ~(uint32_t)(FH_VIEW_CONJUGATE | FH_VIEW_NEGATE))
        return FH_FAIL(err, FH_ERR_ARGUMENT, "%s has the unknown flags 0x%x", name, view->flags);
    *span = (fh_span){0, 0};
    if (*count == 0)
        return FH_OK;
    if (!view->data)
        return explain_shape(view, name, "has NULL for its data", err), FH_ERR_ARGUMENT;
    if (!measure(view, *count, span))
        return explain_shape(view, name, "overflows the address space", err), FH_ERR_OVERFLOW;
    return FH_OK;
}

fh_status fh_view_count(const fh_view *view, int64_t *count, fh_error *err)
{
    if (!count)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "count is NULL");
    int64_t found;
    fh_span span;
    FH_TRY(fh_check_view(view, "the view", &found, &span, err));
    *count = found;
    return FH_OK;
}

fh_span fh_view_span(const fh_view *view)
{
    const int64_t count = fh_element_count(view);
    fh_span span = {0, 0};
    if (count > 0)
        (void)measure(view, count, &span);
    return span;
}

bool fh_view_is_contiguous(const fh_view *view)
{
    if (!view->strides)
        return true;
    uint64_t expected = 1;
    bool in_order = true;
    for (int32_t d = view->rank - 1; d >= 0; d--) {
        in_order &= view->shape[d] == 1 || (uint64_t)view->strides[d] == expected;
        expected *= (uint64_t)view->shape[d];
    }
    return in_order || expected == 0;
}

void fh_view_byte_strides(const fh_view *view, int64_t *strides)
{
    const int64_t item_size = fh_item_size(view->dtype);
    int64_t row_major = 1;
    for (int32_t d = view->rank - 1; d >= 0; d--) {
        const int64_t stride = view->strides ? view->strides[d] : row_major;
        strides[d] = view->shape[d] == 1 ? 0 : stride * item_size;
        row_major *= view->shape[d];
    }
}
