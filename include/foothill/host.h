/** The library's version, and how it uses the host's instructions and threads. */
#ifndef FOOTHILL_HOST_H
#define FOOTHILL_HOST_H

#include <foothill/status.h>

FH_BEGIN_DECLS

/** Such as "0.1.0". Never freed. */
FH_API const char *fh_version(void);

/** Levels of vector kernels. Every level gives the same results. */
typedef enum { FH_ISA_GENERIC, FH_ISA_AVX2, FH_ISA_AVX512, FH_ISA_COUNT } fh_isa;

/** The level in use: the best that the host runs, capped by FOOTHILL_ISA or fh_cap_isa. */
FH_API fh_isa fh_current_isa(void);

/** Replaces the cap for the whole process, and returns the level then in use. */
FH_API fh_isa fh_cap_isa(fh_isa cap);

/** "generic", "avx2" or "avx512". Never freed. */
FH_API const char *fh_isa_name(fh_isa isa);

/** Returns FH_ERR_CONFIG if FOOTHILL_ISA names no level, in which case it caps nothing. */
FH_API FH_NODISCARD fh_status fh_check_isa_setting(fh_error *err);

/** Does items begin to end - 1 of a job. */
typedef void fh_range_fn(int64_t begin, int64_t end, void *job);

/** A thread pool that the application already has. */
typedef struct {
    /** How many threads run would use if it were called now, from this thread. */
    int (*thread_count)(void);
    /** Calls work on disjoint ranges that cover 0 to count - 1, and waits for them. */
    void (*run)(int64_t count, fh_range_fn *work, void *job);
} fh_thread_pool;

/** Runs large jobs on pool, which must outlive its use. NULL restores the library's own threads. */
FH_API void fh_use_thread_pool(const fh_thread_pool *pool);

/** Limits the library's own threads, the caller included. 0 means every CPU that it may run on. */
FH_API void fh_set_thread_count(int count);

/** How many threads a large job would use if this thread started one now. */
FH_API int fh_thread_count(void);

FH_END_DECLS

#endif
