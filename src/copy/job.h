/* Several independent copies as one job, shared among threads by effort. */
#ifndef FH_COPY_JOB_H
#define FH_COPY_JOB_H

#include "copy/plan.h"
#include "copy/workload.h"

/* Does a share of copy i. Returns false if it needs scratch and has none. */
typedef bool fh_part_fn(const void *copies, size_t i, const fh_share *share);

/* Copy i takes the effort starts[i + 1] - starts[i], and is skipped if that is 0. */
void fh_run_copies(const void *copies, const int64_t *starts, size_t count, fh_traffic traffic,
                   fh_part_fn *copy_part);

/* What an fh_part_fn does once it has its box, which must have elements. */
bool fh_copy_part_of_box(const fh_box *box, fh_cast cast, const fh_share *share);

/*
 * Plans a box, which must have elements, as part of a job that does not stream.
 * NULL if there is no room.
 */
fh_plan *fh_keep_plan(fh_arena *room, const fh_box *box, fh_cast cast, const fh_workload *load);

/* Runs such a job, with the plans' starts counted from dst and src. */
void fh_run_plans(const fh_plan *const *plans, size_t count, const fh_workload *load, char *dst,
                  const char *src);

#endif
