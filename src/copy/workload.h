/* How much work a job is, which decides whether it streams and whether threads share it. */
#ifndef FH_COPY_WORKLOAD_H
#define FH_COPY_WORKLOAD_H

#include "copy/box.h"
#include "core/cache.h"

/*
 * Reading and writing this many bytes takes about as long as handing them to another thread: a bit
 * longer if the two cores share a cache, and not as long if they do not.
 */
enum { FH_BYTES_PER_THREAD = 192 << 10 };

typedef struct {
    fh_traffic traffic;
    int64_t effort; /* the bytes that a plain copy would read and write in the same time, roughly */
} fh_workload;

fh_workload fh_workload_of(const fh_box *boxes, size_t count, fh_cast cast);

static inline bool fh_is_worth_sharing(int64_t effort)
{
    return effort >= 2 * FH_BYTES_PER_THREAD;
}

static inline bool fh_is_float8(fh_dtype dtype)
{
    return dtype == FH_FLOAT8_E4M3FN || dtype == FH_FLOAT8_E5M2;
}

/* Float8 has no instructions of its own. A job that every thread shares needs no weighting. */
static inline int64_t fh_effort_of(int64_t bytes, fh_cast cast)
{
    const bool is_slow = cast.dst != cast.src && (fh_is_float8(cast.dst) || fh_is_float8(cast.src));
    return is_slow && bytes <= INT32_MAX ? 2 * bytes : bytes;
}

#endif
