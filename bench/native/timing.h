/* Each timed function does its job `calls` times and returns the seconds, or -1 on failure. */
#ifndef FH_BENCH_TIMING_H
#define FH_BENCH_TIMING_H

#include <time.h>

static inline double now(void)
{
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* job gives 0 on success. */
#define TIME(calls, job)                                                                           \
    __extension__({                                                                                \
        int failed = 0;                                                                            \
        const double start = now();                                                                \
        for (int call = 0; call < (calls) && !failed; call++)                                      \
            failed = (int)(job);                                                                   \
        failed ? -1 : now() - start;                                                               \
    })

#endif
