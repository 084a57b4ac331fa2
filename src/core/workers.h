/* The library's own threads. They start with the first job that wants them, and never end. */
#ifndef FH_CORE_WORKERS_H
#define FH_CORE_WORKERS_H

#include <sched.h>

enum { FH_MAX_SEATS = 128 };

/* Room for the largest mask that Linux can be built with. */
typedef cpu_set_t fh_cpu_mask[8];

/* The caller has seat 0, and each worker has its own seat above that. */
typedef void fh_seat_fn(int seat, void *job);

/*
 * Calls work on this thread, and on those of seats - 1 workers that arrive before that call
 * returns; then waits for them. So any one call must be able to finish the whole job.
 */
void fh_run_with_workers(int seats, fh_seat_fn *work, void *job);

#endif
