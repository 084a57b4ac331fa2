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

void fh_run_copies(const void *copies, const int64_t *starts, size_t count, fh_part_fn *copy_part)
{
    const int64_t total = starts[count];
    job j = {copies, starts, count, copy_part, fh_should_stream(total), false, false};
    fh_parallel_for(total, FH_BYTES_PER_THREAD, copy_bytes, &j);
    if (j.lacked_scratch) {
        /* No copy writes what any reads, so doing them all again does no harm. */
        j.frugal = true;
        copy_bytes(0, total, &j);
    }
}

typedef struct {
    const fh_box *boxes;
    fh_cast cast;
} box_list;

static bool copy_part_of_listed_box(const void *copies, size_t i, const fh_share *share)
{
    const box_list *list = copies;
    return fh_copy_part_of_box(&list->boxes[i], list->cast, share);
}

static int64_t bytes_moved(const fh_box *box, fh_cast cast)
{
    uint64_t count = 1; /* may wrap before it meets a size of 0 */
    for (int32_t d = 0; d < box->rank; d++)
        count *= (uint64_t)box->dims[d].size;
    const int64_t read = box->src ? (int64_t)count * fh_item_size(cast.src) : 0;
    if (count > 0 && box->padding)
        count += count / (uint64_t)box->dims[box->rank - 1].size * (uint64_t)box->padding;
    return read + (int64_t)count * fh_item_size(cast.dst);
}

void fh_copy_boxes(const fh_box *boxes, size_t count, fh_cast cast)
{
    enum { BOXES_PER_JOB = 64 };
    const int64_t lone = count == 1 ? bytes_moved(boxes, cast) : 0;
    if (lone > 0 && lone < FH_BYTES_PER_THREAD && !fh_should_stream(lone) &&
        fh_copy_part_of_box(boxes, cast, &(fh_share){0, lone, lone, false, false}))
        return;
    for (size_t first = 0; first < count; first += BOXES_PER_JOB) {
        const size_t n = count - first < BOXES_PER_JOB ? count - first : BOXES_PER_JOB;
        int64_t starts[BOXES_PER_JOB + 1];
        starts[0] = 0;
        for (size_t i = 0; i < n; i++)
            starts[i + 1] = starts[i] + bytes_moved(&boxes[first + i], cast);
        fh_run_copies(&(box_list){boxes + first, cast}, starts, n, copy_part_of_listed_box);
    }
}
