/* Splitting a job over the application's threads or the library's own. */
#ifndef FH_CORE_PARALLEL_H
#define FH_CORE_PARALLEL_H

#include <foothill/host.h>

/*
 * Equals work(0, count, job), split into ranges of at least grain items. It cannot fail: where
 * threads are busy or refused, or inside another job, the caller does the work.
 */
void fh_parallel_for(int64_t count, int64_t grain, fh_range_fn *work, void *job);

/* From now on the calling thread does its jobs alone. */
void fh_parallel_stay_serial(void);

#endif
