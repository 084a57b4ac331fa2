/* What the host's caches mean for a job. */
#ifndef FH_CORE_CACHE_H
#define FH_CORE_CACHE_H

#include <foothill/status.h>

enum { FH_LINE = 64 };

/* From at up to the next start of a cache line; 0 if it is one. */
static inline int64_t fh_bytes_to_line(const void *at)
{
    return (int64_t)(-(uintptr_t)at % FH_LINE);
}

/* The bytes that a job moves. */
typedef struct {
    int64_t read, written;
} fh_traffic;

/* No job of fewer bytes outgrows the cache. */
extern _Atomic int64_t fh_streaming_threshold;

bool fh_outgrows_cache(fh_traffic traffic);

/* Whether the job should write around the caches. */
static inline bool fh_should_stream(fh_traffic traffic)
{
    return traffic.read + traffic.written >= fh_streaming_threshold && fh_outgrows_cache(traffic);
}

/* How much of such a job had better go through the caches all the same. */
int fh_percent_to_cache(fh_traffic traffic);

/* Pretends that the cache has this size, so that small tests can stream. 0 restores the host's. */
void fh_set_streaming_threshold(int64_t bytes);

/*
 * FH_SCRATCH_BYTES of the calling thread's own, aligned to a line and freed when it ends. NULL if
 * the host has no memory left.
 */
void *fh_thread_scratch(void);

/* The same, but for what the thread keeps from call to call. Its first line starts as zeros. */
void *fh_thread_keepsakes(void);

enum { FH_SCRATCH_BYTES = 768 << 10, FH_KEEPSAKE_BYTES = 224 << 10 };

#endif
