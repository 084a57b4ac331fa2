/* A tiling with its tables of offsets: all that the threads of a copy can share. */
#ifndef FH_COPY_TILES_H
#define FH_COPY_TILES_H

#include "copy/tiling.h"
#include "kernels/transpose.h"

/* Rows in a thread's scratch. */
typedef struct {
    int64_t start;
    const int64_t *offsets;
    int64_t pitch;
} fh_tile_buffer;

struct fh_tiles {
    void (*transpose)(const fh_tile *);
    const int64_t *dst_offsets, *src_offsets;
    int64_t count;
    fh_tile_buffer stage, drain;
    int64_t converted_start; /* of a stretch of dst, between its cast and its streaming */
    fh_tiling tiling;
};

#endif
