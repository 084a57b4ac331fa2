/* Memory that is handed out front to back, and given up all at once. */
#ifndef FH_CORE_ARENA_H
#define FH_CORE_ARENA_H

#include "core/arithmetic.h"
#include "core/cache.h"

typedef struct {
    char *at, *end;
} fh_arena;

/* Whole cache lines, or NULL if they do not fit. */
static inline void *fh_take(fh_arena *arena, int64_t bytes)
{
    bytes = fh_round_up(bytes, FH_LINE);
    if ((uintptr_t)bytes > (uintptr_t)arena->end - (uintptr_t)arena->at)
        return NULL;
    arena->at += bytes;
    return arena->at - bytes;
}

/* Gives back what was taken last, from end on. */
static inline void fh_give_back(fh_arena *arena, void *end)
{
    arena->at = (char *)end + fh_bytes_to_line(end);
}

#endif
