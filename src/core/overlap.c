/*
 * Two views share a byte if some distance up from the lowest byte of one, and some distance down
 * from the highest byte of the other, add up to the gap between those two bytes. Each distance is
 * a sum of strides times indices, so this is a bounded knapsack, which a short search settles for
 * the strides that slicing makes.
 */
#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/view.h"

enum { SEARCH_STEPS = 4096 };

/* Adds stride * i to the sum, for any i from 0 to last. */
typedef struct {
    uint64_t stride, last;
} term;

/* Largest stride first, and no stride twice. */
typedef struct {
    term terms[2 * FH_MAX_RANK + 1];
    int count;
    int steps_left;
} knapsack;

static void add_term(knapsack *sum, uint64_t stride, uint64_t last)
{
    if (stride == 0 || last == 0)
        return;
    int at = 0;
    while (at < sum->count && sum->terms[at].stride > stride)
        at++;
    if (at < sum->count && sum->terms[at].stride == stride) {
        sum->terms[at].last += last;
        return;
    }
    for (int i = sum->count++; i > at; i--)
        sum->terms[i] = sum->terms[i - 1];
    sum->terms[at] = (term){stride, last};
}

static void add_view(knapsack *sum, const fh_view *view)
{
    int64_t strides[FH_MAX_RANK];
    fh_view_byte_strides(view, strides);
    for (int32_t d = 0; d < view->rank; d++)
        add_term(sum, (uint64_t)__builtin_llabs(strides[d]), (uint64_t)view->shape[d] - 1);
    add_term(sum, 1, (uint64_t)fh_item_size(view->dtype) - 1);
}

/*
 * Apart from the last term, which is often the bytes of an element, every sum is a multiple of
 * the strides' common divisor. That tells interleaved views apart however long they are.
 */
static bool divisor_allows(const knapsack *sum, uint64_t target)
{
    uint64_t divisor = 0;
    for (int i = 0; i + 1 < sum->count; i++)
        divisor = (uint64_t)fh_gcd((int64_t)sum->terms[i].stride, (int64_t)divisor);
    if (divisor == 0)
        return true;
    const term *smallest = &sum->terms[sum->count - 1];
    return target % divisor <= smallest->stride * smallest->last;
}

/* Whether the terms from first on, which add up to at most reach, may add up to target. */
static bool may_reach(knapsack *sum, int first, uint64_t reach, uint64_t target)
{
    if (first == sum->count)
        return target == 0;
    const term *t = &sum->terms[first];
    const uint64_t rest = reach - t->stride * t->last;
    const uint64_t lowest = target > rest ? (target - rest - 1) / t->stride + 1 : 0;
    for (uint64_t i = lowest; i <= t->last && i <= target / t->stride; i++) {
        if (--sum->steps_left < 0 || may_reach(sum, first + 1, rest, target - i * t->stride))
            return true;
    }
    return false;
}

bool fh_views_overlap(const fh_view *a, const fh_view *b)
{
    const fh_span a_span = fh_view_span(a), b_span = fh_view_span(b);
    if (!fh_spans_meet(a_span, b_span))
        return false;
    knapsack sum;
    sum.count = 0;
    sum.steps_left = SEARCH_STEPS;
    add_view(&sum, a);
    add_view(&sum, b);
    const uint64_t reach = (a_span.end - 1 - a_span.begin) + (b_span.end - 1 - b_span.begin);
    const uint64_t target = b_span.end - 1 - a_span.begin;
    return divisor_allows(&sum, target) && may_reach(&sum, 0, reach, target);
}

bool fh_view_overlaps_itself(const fh_view *view)
{
    for (int32_t d = 0; view->strides && fh_element_count(view) > 0 && d < view->rank; d++) {
        if (view->shape[d] == 1)
            continue;
        int64_t reach = 0;
        for (int32_t inner = 0; inner < view->rank; inner++) {
            const int64_t stride = view->shape[inner] > 1 ? fh_abs(view->strides[inner]) : 0;
            if (inner != d && stride <= fh_abs(view->strides[d]))
                reach += stride * (view->shape[inner] - 1);
        }
        if (fh_abs(view->strides[d]) <= reach)
            return true;
    }
    return false;
}
