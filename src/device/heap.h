/*
 * Cuts segments into pieces and joins them again, in constant time.
 *
 * Free pieces wait in bins by size, the latest first, so that memory is reused while it is still in
 * the cache. The caller does the locking.
 */
#ifndef FH_DEVICE_HEAP_H
#define FH_DEVICE_HEAP_H

#include "device/segment.h"

enum { FH_BIN_COUNT = 256 };

typedef struct {
    int granule_shift;
    int64_t segment_bytes; /* the usual size of a segment */
    uint64_t occupied[FH_BIN_COUNT / 64];
    fh_piece *bins[FH_BIN_COUNT];
} fh_heap;

/* A piece of size bytes, a whole number of granules, from the free space. NULL if there is none. */
fh_piece *fh_heap_take(fh_heap *heap, int64_t size);

void fh_heap_give_back(fh_heap *heap, fh_piece *piece);

/* Adds a segment with room for size bytes. False if the host refuses. */
bool fh_heap_grow(fh_heap *heap, int64_t size);

typedef struct {
    int64_t bytes;
    int64_t segments;
} fh_released;

/* Gives the host every chunk and every segment that is wholly free. */
fh_released fh_heap_release(fh_heap *heap);

#endif
