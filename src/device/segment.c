#include "device/segment.h"

#include <stdlib.h>
#include <sys/mman.h>

fh_map_leaf *_Atomic fh_map_root[1 << FH_MAP_ROOT_BITS];

static void *map_pages(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

/* Each chunk is wholly ours, which huge pages and the address map both need. */
static char *map_chunks(int64_t size)
{
    char *pages = map_pages((size_t)(size + FH_CHUNK_BYTES));
    if (!pages)
        return NULL;
    const size_t lead = -(uintptr_t)pages % FH_CHUNK_BYTES;
    if (lead)
        munmap(pages, lead);
    munmap(pages + lead + size, FH_CHUNK_BYTES - lead);
    madvise(pages + lead, (size_t)size, MADV_HUGEPAGE);
    return pages + lead;
}

static bool add_leaves(const char *base, int64_t size)
{
    const int shift = FH_CHUNK_SHIFT + FH_MAP_LEAF_BITS;
    for (uintptr_t i = (uintptr_t)base >> shift; i <= (uintptr_t)(base + size - 1) >> shift; i++) {
        if (atomic_load(&fh_map_root[i]))
            continue;
        fh_map_leaf *leaf = map_pages(sizeof *leaf);
        if (!leaf)
            return false;
        fh_map_leaf *absent = NULL;
        if (!atomic_compare_exchange_strong(&fh_map_root[i], &absent, leaf))
            munmap(leaf, sizeof *leaf);
    }
    return true;
}

static void set_in_map(const char *base, int64_t size, fh_segment *segment)
{
    for (int64_t offset = 0; offset < size; offset += FH_CHUNK_BYTES) {
        const uintptr_t chunk = (uintptr_t)(base + offset) >> FH_CHUNK_SHIFT;
        fh_map_leaf *leaf = atomic_load(&fh_map_root[chunk >> FH_MAP_LEAF_BITS]);
        atomic_store(&leaf->segments[chunk % (1 << FH_MAP_LEAF_BITS)], segment);
    }
}

fh_segment *fh_segment_map(int64_t size, int granule_shift)
{
    char *base = map_chunks(size);
    if (!base)
        return NULL;
    const size_t granules = (size_t)size >> granule_shift;
    const size_t chunks = (size_t)size >> FH_CHUNK_SHIFT;
    fh_segment *segment = calloc(1, sizeof *segment + granules * sizeof(fh_piece *) + chunks);
    if (!segment || !add_leaves(base, size)) {
        free(segment);
        munmap(base, (size_t)size);
        return NULL;
    }
    segment->base = base;
    segment->size = size;
    segment->granule_shift = granule_shift;
    segment->reserved = (bool *)&segment->owners[granules];
    set_in_map(base, size, segment);
    return segment;
}

void fh_segment_unmap(fh_segment *segment)
{
    set_in_map(segment->base, segment->size, NULL);
    munmap(segment->base, (size_t)segment->size);
    while (segment->spares) {
        fh_piece *spare = segment->spares;
        segment->spares = spare->next;
        free(spare);
    }
    free(segment);
}

int64_t fh_segment_shortfall(const fh_segment *segment, const void *data, int64_t size)
{
    const int64_t offset = (const char *)data - segment->base;
    int64_t missing = 0;
    for (int64_t i = offset >> FH_CHUNK_SHIFT; i << FH_CHUNK_SHIFT < offset + size; i++)
        missing += !segment->reserved[i];
    return missing << FH_CHUNK_SHIFT;
}

void fh_segment_reserve(fh_segment *segment, const void *data, int64_t size)
{
    const int64_t offset = (const char *)data - segment->base;
    for (int64_t i = offset >> FH_CHUNK_SHIFT; i << FH_CHUNK_SHIFT < offset + size; i++) {
        if (!segment->reserved[i])
            FH_POISON(segment->base + (i << FH_CHUNK_SHIFT), FH_CHUNK_BYTES);
        segment->reserved[i] = true;
    }
}

int64_t fh_segment_release(fh_segment *segment, const void *data, int64_t size)
{
    const int64_t offset = (const char *)data - segment->base;
    int64_t released = 0;
    for (int64_t start = fh_round_up(offset, FH_CHUNK_BYTES);
         start + FH_CHUNK_BYTES <= offset + size; start += FH_CHUNK_BYTES) {
        if (!segment->reserved[start >> FH_CHUNK_SHIFT])
            continue;
        segment->reserved[start >> FH_CHUNK_SHIFT] = false;
        FH_UNPOISON(segment->base + start, FH_CHUNK_BYTES);
        madvise(segment->base + start, FH_CHUNK_BYTES, MADV_DONTNEED);
        released += FH_CHUNK_BYTES;
    }
    return released;
}
