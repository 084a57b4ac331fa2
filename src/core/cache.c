#include "core/cache.h"

#include "core/arithmetic.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A larger cache than this is shared with so many cores that no job has it to itself. */
enum { SMALLEST_CACHE = 4 << 20, USUAL_CACHE = 16 << 20, LARGEST_CACHE = 64 << 20 };

/* Below any cache's size, so that only a job that might outgrow it has it looked up. */
enum { UNMEASURED = SMALLEST_CACHE - 1 };

_Atomic int64_t fh_streaming_threshold = UNMEASURED;

/* In bytes, or 0. sysconf will not do: on AMD it adds up caches that one core cannot reach. */
static int64_t cache_size(int index)
{
    char path[64], kibibytes[16] = "";
    (void)snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    const bool found = read(file, kibibytes, sizeof kibibytes - 1) > 0;
    (void)close(file);
    return found ? strtol(kibibytes, NULL, 10) * 1024 : 0;
}

static int64_t last_level_cache(void)
{
    for (int index = 3; index >= 2; index--) {
        const int64_t size = cache_size(index);
        if (size > 0)
            return size < SMALLEST_CACHE  ? SMALLEST_CACHE
                   : size < LARGEST_CACHE ? size
                                          : LARGEST_CACHE;
    }
    return USUAL_CACHE;
}

/* Cached writes stay ahead of streamed ones until well after they have begun to miss. */
bool fh_outgrows_cache(fh_traffic traffic)
{
    const int64_t bytes =
        fh_max(traffic.read + fh_divide_up(traffic.written, 3), traffic.written / 4 * 3);
    if (fh_streaming_threshold == UNMEASURED)
        fh_streaming_threshold = last_level_cache();
    return bytes >= fh_streaming_threshold;
}

/*
 * A job that mostly writes is bound by the way out to memory, which what stays in the cache never
 * takes. In any other, the reads would push that out.
 */
int fh_percent_to_cache(fh_traffic traffic)
{
    if (traffic.read > traffic.written / 2)
        return 0;
    return (int)fh_min(70, fh_streaming_threshold * 140 / (3 * traffic.read + traffic.written + 1));
}

void fh_set_streaming_threshold(int64_t bytes)
{
    fh_streaming_threshold = bytes ? bytes : UNMEASURED;
}

static pthread_key_t memory_key;
static bool have_memory_key;

__attribute__((constructor)) static void create_memory_key(void)
{
    have_memory_key = pthread_key_create(&memory_key, free) == 0;
}

void *fh_thread_keepsakes(void)
{
    if (!have_memory_key)
        return NULL;
    void *memory = pthread_getspecific(memory_key);
    if (memory)
        return memory;
    memory = aligned_alloc(FH_LINE, FH_KEEPSAKE_BYTES + FH_SCRATCH_BYTES);
    if (memory && pthread_setspecific(memory_key, memory) == 0)
        return memset(memory, 0, FH_LINE);
    free(memory);
    return NULL;
}

void *fh_thread_scratch(void)
{
    char *memory = fh_thread_keepsakes();
    return memory ? memory + FH_KEEPSAKE_BYTES : NULL;
}
