#include "copy/job.h"

#include "core/parallel.h"

#include <stdatomic.h>

typedef struct {
    const void *copies;
    const int64_t *starts;
    size_t count;
    fh_part_fn *copy_part;
    fh_share manner; /* what all its shares have in common */
    atomic_bool lacked_scratch;
} job;

static inline bool run_plan(const fh_plan *plan, char *dst, const char *src, const fh_share *share,
                            char *scratch)
{
    dst += plan->dst;
    src = plan->reads_zeros ? fh_zeros : src + plan->src;
    if (plan->tiles && !share->frugal)
        return fh_copy_tiles(plan, dst, src, share, scratch);
    fh_copy_lines(plan, dst, src, share);
    return true;
}

/* For one run, each thread makes its own plan. That costs less than sharing, and all are alike. */
bool fh_copy_part_of_box(const fh_box *box, fh_cast cast, const fh_share *share)
{
    fh_plan plan;
    fh_plan_box(&plan, box, cast);
    fh_arena room = {NULL, NULL};
    if (!share->frugal && fh_plan_wants_tiles(&plan, share)) {
        char *scratch = fh_thread_scratch();
        room = (fh_arena){scratch, scratch ? scratch + FH_SCRATCH_BYTES : NULL};
        if (!fh_plan_tiles(&plan, box->dst, share, &room))
            return false;
    }
    return run_plan(&plan, box->dst, box->src, share, room.at);
}

static size_t copy_that_holds(const job *j, int64_t byte)
{
    size_t low = 0;
    for (size_t high = j->count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(j->starts[middle] <= byte ? &low : &high) = middle;
    }
    return low;
}

static void copy_bytes(int64_t begin, int64_t end, void *context)
{
    job *j = context;
    for (size_t i = copy_that_holds(j, begin); i < j->count && j->starts[i] < end; i++) {
        const int64_t start = j->starts[i], whole = j->starts[i + 1] - start;
        fh_share share = j->manner;
        share.begin = fh_max(begin - start, 0);
        share.end = fh_min(end - start, whole);
        share.whole = whole;
        if (whole > 0 && !j->copy_part(j->copies, i, &share))
            j->lacked_scratch = true;
    }
    if (j->manner.streaming)
        fh_stream_fence();
}

void fh_run_copies(const void *copies, const int64_t *starts, size_t count, fh_traffic traffic,
                   fh_part_fn *copy_part)
{
    const int64_t total = starts[count];
    const bool streaming = fh_should_stream(traffic);
    const fh_share manner = {.streaming = streaming,
                             .percent_cached = streaming ? fh_percent_to_cache(traffic) : 0};
    job j = {copies, starts, count, copy_part, manner, false};
    fh_parallel_for(total, FH_BYTES_PER_THREAD, copy_bytes, &j);
    if (j.lacked_scratch) {
        /* No copy writes what any reads, so doing them all again does no harm. */
        j.manner.frugal = true;
        copy_bytes(0, total, &j);
    }
}

typedef struct {
    const fh_box *boxes;
    size_t count;
    fh_cast cast;
} box_list;

/*
 * The boxes of one tensor share cache lines at their edges, and differ in speed. So each thread
 * takes the same fraction of every box.
 */
static bool copy_part_of_each_box(const void *copies, size_t unused, const fh_share *share)
{
    (void)unused;
    const box_list *list = copies;
    bool done = true;
    for (const fh_box *box = list->boxes; box < list->boxes + list->count; box++)
        done &= fh_box_is_empty(box) || fh_copy_part_of_box(box, list->cast, share);
    return done;
}

static inline void run_as_one_copy(const void *parts, const fh_workload *load,
                                   fh_part_fn *copy_part)
{
    static const fh_share all = {.end = 1, .whole = 1};
    if (fh_is_worth_sharing(load->effort) || fh_should_stream(load->traffic) ||
        !copy_part(parts, 0, &all))
        fh_run_copies(parts, (int64_t[]){0, load->effort}, 1, load->traffic, copy_part);
}

void fh_copy_boxes(const fh_box *boxes, size_t count, fh_cast cast)
{
    const fh_workload load = fh_workload_of(boxes, count, cast);
    run_as_one_copy(&(box_list){boxes, count, cast}, &load, copy_part_of_each_box);
}

fh_plan *fh_keep_plan(fh_arena *room, const fh_box *box, fh_cast cast, const fh_workload *load)
{
    fh_plan *plan = fh_take(room, sizeof *plan);
    if (!plan)
        return NULL;
    fh_plan_box(plan, box, cast);
    fh_give_back(room, plan->dims + plan->rank);
    const fh_share share = {.end = 1, .whole = fh_is_worth_sharing(load->effort) ? 2 : 1};
    return !fh_plan_wants_tiles(plan, &share) || fh_plan_tiles(plan, NULL, &share, room) ? plan
                                                                                         : NULL;
}

typedef struct {
    const fh_plan *const *plans;
    size_t count;
    char *dst;
    const char *src;
} plan_list;

static inline bool run_part_of_each_plan(const void *copies, size_t unused, const fh_share *share)
{
    (void)unused;
    const plan_list *list = copies;
    bool done = true;
    for (size_t i = 0; i < list->count; i++)
        done &= run_plan(list->plans[i], list->dst, list->src, share, NULL);
    return done;
}

void fh_run_plans(const fh_plan *const *plans, size_t count, const fh_workload *load, char *dst,
                  const char *src)
{
    run_as_one_copy(&(plan_list){plans, count, dst, src}, load, run_part_of_each_plan);
}
