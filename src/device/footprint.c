#include "device/footprint.h"

typedef struct {
    int64_t size, stride;
} dimension;

/* The dimensions that move, by ascending stride. Returns how many, and lowers data to the start. */
static int sorted_dimensions(const fh_view *view, dimension *sorted, char **data)
{
    int64_t strides[FH_MAX_RANK];
    fh_view_byte_strides(view, strides);
    int count = 0;
    for (int32_t d = 0; d < view->rank; d++) {
        dimension next = {view->shape[d], strides[d]};
        if (next.stride == 0)
            continue;
        if (next.stride < 0) {
            *data += next.stride * (next.size - 1);
            next.stride = -next.stride;
        }
        int at = count++;
        for (; at > 0 && sorted[at - 1].stride > next.stride; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = next;
    }
    return count;
}

void fh_footprint_of(fh_footprint *footprint, const fh_view *view)
{
    footprint->data = view->data;
    dimension sorted[FH_MAX_RANK];
    const int count = sorted_dimensions(view, sorted, &footprint->data);
    footprint->shape[0] = (int64_t)fh_dtype_size(view->dtype);
    footprint->strides[0] = 1;
    int last = 0;
    for (int i = 0; i < count; i++) {
        const int64_t steps = sorted[i].stride / footprint->strides[last];
        if (steps * footprint->strides[last] == sorted[i].stride &&
            steps <= footprint->shape[last]) {
            footprint->shape[last] += steps * (sorted[i].size - 1);
        } else if (last + 1 < FH_FOOTPRINT_RANK) {
            last++;
            footprint->shape[last] = sorted[i].size;
            footprint->strides[last] = sorted[i].stride;
        }
    }
    footprint->rank = last + 1;
}

static fh_view as_view(const fh_footprint *footprint)
{
    return (fh_view){footprint->data,  FH_UINT8,           footprint->rank,
                     footprint->shape, footprint->strides, 0};
}

fh_span fh_footprint_span(const fh_footprint *footprint)
{
    const fh_view view = as_view(footprint);
    return fh_view_span(&view);
}

bool fh_footprints_overlap(const fh_footprint *a, const fh_footprint *b)
{
    const fh_view first = as_view(a), second = as_view(b);
    return fh_views_overlap(&first, &second);
}

bool fh_footprint_covers(const fh_footprint *outer, const fh_footprint *inner)
{
    if (outer->rank == 1)
        return inner->data >= outer->data && inner->data < outer->data + outer->shape[0] &&
               fh_footprint_span(inner).end <= (uintptr_t)(outer->data + outer->shape[0]);
    if (outer->data != inner->data || outer->rank != inner->rank)
        return false;
    for (int32_t d = 0; d < outer->rank; d++) {
        if (outer->strides[d] != inner->strides[d] || outer->shape[d] < inner->shape[d])
            return false;
    }
    return true;
}

static void visit_from(const fh_footprint *footprint, int32_t d, char *data, fh_run_visitor *visit,
                       void *context)
{
    if (d == 0) {
        visit(data, data + footprint->shape[0], context);
        return;
    }
    for (int64_t i = 0; i < footprint->shape[d]; i++)
        visit_from(footprint, d - 1, data + i * footprint->strides[d], visit, context);
}

void fh_footprint_visit_runs(const fh_footprint *footprint, fh_run_visitor *visit, void *context)
{
    visit_from(footprint, footprint->rank - 1, footprint->data, visit, context);
}
