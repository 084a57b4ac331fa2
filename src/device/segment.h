/* Memory mapped from the host, the pieces that divide it, and finding the piece at an address. */
#ifndef FH_DEVICE_SEGMENT_H
#define FH_DEVICE_SEGMENT_H

#include "core/arithmetic.h"

#include <foothill/memory.h>

#include <stdatomic.h>

/* A huge page: the unit in which memory is reserved from the host and returned to it. */
#define FH_CHUNK_SHIFT 21
#define FH_CHUNK_BYTES ((int64_t)1 << FH_CHUNK_SHIFT)
#define FH_MAX_BLOCK_BYTES ((int64_t)1 << 44)

typedef struct fh_segment fh_segment;
typedef struct fh_piece fh_piece;

/* Part of a segment: a block, or the free space between blocks. */
struct fh_piece {
    fh_block block; /* first, so that a block's address is its piece's */
    int64_t size;
    fh_segment *segment;
    fh_piece *before, *after;  /* its neighbours in memory */
    fh_piece *previous, *next; /* in its bin, while it is free */
    bool is_free;
    bool is_live;          /* between fh_malloc and fh_free */
    int32_t holders;       /* the owner, and queued work */
    uint64_t streams;      /* a bit for each id given to fh_block_record_stream */
    fh_stream home;        /* this and the next three are the sanitizer's */
    bool is_used_in_parts; /* some copy has started past its first byte */
    uint64_t allocated_at;
    struct fh_history *history;
    fh_layout layout;
};

struct fh_segment {
    char *base;
    int64_t size;
    int granule_shift;  /* pieces are whole granules */
    fh_piece *spares;   /* headers stay with the segment, because stale owners point to them */
    bool *reserved;     /* for each chunk */
    fh_piece *owners[]; /* for each granule; out of date in free space */
};

/* Maps size bytes, a whole number of chunks, of which none is reserved yet. NULL if refused. */
fh_segment *fh_segment_map(int64_t size, int granule_shift);

/* Also frees the spare headers. */
void fh_segment_unmap(fh_segment *segment);

/* How many bytes fh_segment_reserve would add. */
int64_t fh_segment_shortfall(const fh_segment *segment, const void *data, int64_t size);

/* Reserves every chunk that the range touches. */
void fh_segment_reserve(fh_segment *segment, const void *data, int64_t size);

/* Gives the host the reserved chunks that lie wholly in the range, and returns their bytes. */
int64_t fh_segment_release(fh_segment *segment, const void *data, int64_t size);

/* Two levels over the chunks of a 48-bit address space. Leaves are never freed. */
enum { FH_MAP_LEAF_BITS = 14, FH_MAP_ROOT_BITS = 48 - FH_CHUNK_SHIFT - FH_MAP_LEAF_BITS };
typedef struct {
    fh_segment *_Atomic segments[1 << FH_MAP_LEAF_BITS];
} fh_map_leaf;
extern fh_map_leaf *_Atomic fh_map_root[1 << FH_MAP_ROOT_BITS];

/* The piece of the live block that contains address, or NULL. */
static inline fh_piece *fh_piece_find(const void *address)
{
    const uintptr_t chunk = (uintptr_t)address >> FH_CHUNK_SHIFT;
    if (chunk >> (FH_MAP_ROOT_BITS + FH_MAP_LEAF_BITS))
        return NULL;
    fh_map_leaf *leaf =
        atomic_load_explicit(&fh_map_root[chunk >> FH_MAP_LEAF_BITS], memory_order_acquire);
    if (!leaf)
        return NULL;
    const fh_segment *segment = atomic_load_explicit(
        &leaf->segments[chunk % (1 << FH_MAP_LEAF_BITS)], memory_order_acquire);
    if (!segment)
        return NULL;
    fh_piece *piece =
        segment->owners[((const char *)address - segment->base) >> segment->granule_shift];
    if (!piece || !piece->is_live)
        return NULL;
    const uintptr_t offset = (uintptr_t)address - (uintptr_t)piece->block.data;
    return offset < (uintptr_t)piece->block.bytes || offset == 0 ? piece : NULL;
}

static inline bool fh_is_on_device(const fh_piece *piece)
{
    return piece && piece->block.device >= 0;
}

static inline bool fh_is_pinned(const fh_piece *piece)
{
    return piece && piece->block.device == FH_PINNED;
}

/* AddressSanitizer cannot see into a pool unless it is told. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FH_HAS_ASAN
#endif
#endif
#if defined(FH_HAS_ASAN) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define FH_POISON(data, size) __asan_poison_memory_region(data, (size_t)(size))
#define FH_UNPOISON(data, size) __asan_unpoison_memory_region(data, (size_t)(size))
#else
#define FH_POISON(data, size) ((void)0)
#define FH_UNPOISON(data, size) ((void)0)
#endif

#endif
