#include "copy/job.h"

#include "copy/walk.h"
#include "core/cache.h"
#include "core/dtype.h"
#include "core/parallel.h"

#include <stdatomic.h>

typedef struct {
    const void *copies;
    const int64_t *starts;
    size_t count;
    fh_part_fn *copy_part;
    bool streaming, frugal;
    atomic_bool lacked_scratch;
} job;

/* Each thread makes its own plan. That costs less than sharing one, and they all come out alike. */
bool fh_copy_part_of_box(const fh_box *box, fh_cast cast, const fh_share *share)
{
    fh_plan plan;
    fh_plan_box(&plan, box, cast);
    if (!share->frugal && fh_plan_wants_tiles(&plan, share))
        return fh_copy_small_matrices(&plan, share) || fh_copy_tiles(&plan, share);
    fh_copy_lines(&plan, share);
    return true;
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
        const fh_share share = {fh_max(begin - start, 0), fh_min(end - start, whole), whole,
                                j->streaming, j->frugal};
        if (whole > 0 && !j->copy_part(j->copies, i, &share))
            j->lacked_scratch = true;
    }
    if (j->streaming)
        fh_stream_fence();
}

void fh_run_copies(const void *copies, const int64_t *starts, size_t count, bool streaming,
                   fh_part_fn *copy_part)
{
    const int64_t total = starts[count];
    job j = {copies, starts, count, copy_part, streaming, false, false};
    fh_parallel_for(total, FH_BYTES_PER_THREAD, copy_bytes, &j);
    if (j.lacked_scratch) {
        /* No copy writes what any reads, so doing them all again does no harm. */
        j.frugal = true;
        copy_bytes(0, total, &j);
    }
}

typedef struct {
    const fh_box *boxes;
    size_t count;
    fh_cast cast;
} box_list;

static bool is_empty(const fh_box *box)
{
    for (int32_t d = 0; d < box->rank; d++) {
        if (box->dims[d].size == 0)
            return true;
    }
    return false;
}

/* A value that is broadcast is read from memory only once. */
static fh_traffic traffic_of(const fh_box *box, fh_cast cast)
{
    fh_traffic traffic = {box->src ? fh_item_size(cast.src) : 0, fh_item_size(cast.dst)};
    for (int32_t d = 0; d < box->rank; d++) {
        traffic.read *= box->dims[d].src_stride ? box->dims[d].size : 1;
        traffic.written *= box->dims[d].size + (d == box->rank - 1 ? box->padding : 0);
    }
    return traffic;
}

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
        done &= is_empty(box) || fh_copy_part_of_box(box, list->cast, share);
    return done;
}

void fh_copy_boxes(const fh_box *boxes, size_t count, fh_cast cast)
{
    fh_traffic total = {0, 0};
    for (const fh_box *box = boxes; box < boxes + count; box++) {
        if (!is_empty(box)) {
            const fh_traffic traffic = traffic_of(box, cast);
            total = (fh_traffic){total.read + traffic.read, total.written + traffic.written};
        }
    }
    const box_list list = {boxes, count, cast};
    const int64_t bytes = total.read + total.written;
    const bool streaming = fh_should_stream(total);
    const bool is_small = bytes < FH_BYTES_PER_THREAD && !streaming;
    if (!is_small || !copy_part_of_each_box(&list, 0, &(fh_share){0, 1, 1, false, false}))
        fh_run_copies(&list, (int64_t[]){0, bytes}, 1, streaming, copy_part_of_each_box);
}
