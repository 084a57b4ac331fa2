#include "copy/memo.h"

#include "copy/job.h"

#include <string.h>

enum { SLOTS = 256, WAYS = 2, HIGHEST_RANK = 8, MOST_BOXES = 3 };

/* A view without its address. */
typedef struct {
    fh_dtype dtype;
    int32_t rank;
    uint32_t flags;
    bool has_strides;
    uintptr_t below, above; /* how far its span reaches from its data */
    struct {
        int64_t size, stride;
    } dims[HIGHEST_RANK];
} outline;

typedef struct {
    fh_terms terms;
    fh_isa isa;
    fh_workload load;
    size_t plan_count;
    const fh_plan *plans[MOST_BOXES];
    outline dst, src;
} entry;

/* When it is full, it forgets everything. */
typedef struct {
    fh_arena room; /* all NULL until the first entry */
    bool is_lent;  /* to a job's threads; an application's pool may start other copies meanwhile */
    const entry *slots[SLOTS][WAYS];
} memo;

static bool can_be_outlined(const fh_view *view)
{
    return view && (uint32_t)view->rank <= HIGHEST_RANK && view->shape;
}

static inline uint64_t mix_in(uint64_t hash, const fh_view *view)
{
    hash += (uint64_t)view->dtype;
    for (int32_t d = 0; d < view->rank; d++) {
        const uint64_t stride = view->strides ? (uint64_t)view->strides[d] : 0;
        hash = (hash << 11 | hash >> 53) + (uint64_t)view->shape[d] + (stride << 29);
    }
    return hash;
}

static inline size_t slot_of(const fh_request *request)
{
    const uint64_t start = (uint64_t)request->terms.verb << 16 | (uint64_t)request->terms.format
                                                                     << 8;
    return mix_in(mix_in(start, request->dst), request->src) * 0x9E3779B97F4A7C15 >> 56;
}

static inline bool has_outline(const fh_view *view, const outline *known)
{
    if (view->dtype != known->dtype || view->rank != known->rank || view->flags != known->flags ||
        (view->strides != NULL) != known->has_strides)
        return false;
    for (int32_t d = 0; d < view->rank; d++) {
        if (view->shape[d] != known->dims[d].size ||
            (view->strides && view->strides[d] != known->dims[d].stride))
            return false;
    }
    return true;
}

static inline bool answers(const entry *known, const fh_request *request)
{
    return known && known->terms.verb == request->terms.verb &&
           known->terms.format == request->terms.format && known->terms.c0 == request->terms.c0 &&
           known->terms.item_size == request->terms.item_size &&
           known->terms.image_bytes == request->terms.image_bytes &&
           known->terms.storage_bytes == request->terms.storage_bytes &&
           known->isa == fh_isa_in_use() && has_outline(request->dst, &known->dst) &&
           has_outline(request->src, &known->src);
}

/* Returns false for an address that the full checks should see, such as NULL. */
static inline bool place(const outline *known, const void *data, fh_span *span)
{
    const uintptr_t at = (uintptr_t)data;
    *span = (fh_span){at - known->below, at + known->above};
    return at > known->below && at >> 63 == 0;
}

static void run(memo *m, const entry *known, const fh_request *request)
{
    const bool was_lent = m->is_lent;
    m->is_lent = true;
    fh_run_plans(known->plans, known->plan_count, &known->load, request->dst->data,
                 request->src->data);
    m->is_lent = was_lent;
}

bool fh_repeat(const fh_request *request)
{
    memo *m = fh_thread_keepsakes();
    if (!m || !m->room.at || !can_be_outlined(request->dst) || !can_be_outlined(request->src))
        return false;
    const entry *const *slot = m->slots[slot_of(request)];
    int way = 0;
    while (way < WAYS && !answers(slot[way], request))
        way++;
    fh_span dst, src;
    if (way == WAYS || !place(&slot[way]->dst, request->dst->data, &dst) ||
        !place(&slot[way]->src, request->src->data, &src) || fh_spans_meet(dst, src) ||
        fh_should_stream(slot[way]->load.traffic))
        return false;
    run(m, slot[way], request);
    return true;
}

static void draw_outline(outline *known, const fh_view *view, fh_span span)
{
    known->dtype = view->dtype;
    known->rank = view->rank;
    known->flags = view->flags;
    known->has_strides = view->strides != NULL;
    known->below = (uintptr_t)view->data - span.begin;
    known->above = span.end - (uintptr_t)view->data;
    for (int32_t d = 0; d < view->rank; d++) {
        known->dims[d].size = view->shape[d];
        known->dims[d].stride = view->strides ? view->strides[d] : 0;
    }
}

static void forget_everything(memo *m)
{
    memset(m->slots, 0, sizeof m->slots);
    m->room = (fh_arena){(char *)m, (char *)m + FH_KEEPSAKE_BYTES};
    (void)fh_take(&m->room, sizeof *m);
}

/* NULL if there is no room. */
static entry *plan_boxes(fh_arena *room, const fh_request *request, const fh_box *boxes,
                         size_t count, fh_cast cast, const fh_workload *load)
{
    entry *made = fh_take(room, sizeof *made);
    for (size_t i = 0; made && i < count; i++) {
        fh_plan *plan = fh_keep_plan(room, &boxes[i], cast, load);
        if (!plan)
            return NULL;
        plan->dst += (char *)boxes[i].dst - (char *)request->dst->data;
        plan->src += boxes[i].src ? (const char *)boxes[i].src - (char *)request->src->data : 0;
        made->plans[i] = plan;
    }
    return made;
}

void fh_copy_and_remember(const fh_request *request, fh_span dst, fh_span src, const fh_box *boxes,
                          size_t count, fh_cast cast)
{
    const fh_workload load = fh_workload_of(boxes, count, cast);
    const bool suits = request && count <= MOST_BOXES && load.effort > 0 &&
                       can_be_outlined(request->dst) && can_be_outlined(request->src) &&
                       !fh_spans_meet(dst, src) && !fh_should_stream(load.traffic);
    memo *m = suits ? fh_thread_keepsakes() : NULL;
    const bool remembers = m && !m->is_lent;
    entry *made = remembers ? plan_boxes(&m->room, request, boxes, count, cast, &load) : NULL;
    if (remembers && !made) {
        forget_everything(m);
        made = plan_boxes(&m->room, request, boxes, count, cast, &load);
    }
    if (!made) {
        fh_copy_boxes(boxes, count, cast);
        return;
    }
    made->terms = request->terms;
    made->isa = fh_isa_in_use();
    made->load = load;
    made->plan_count = count;
    draw_outline(&made->dst, request->dst, dst);
    draw_outline(&made->src, request->src, src);
    const entry **slot = m->slots[slot_of(request)];
    memmove(slot + 1, slot, (WAYS - 1) * sizeof(const entry *));
    slot[0] = made;
    run(m, made, request);
}
