#include "device/heap.h"

#include <stdlib.h>

/* Eight bins for each doubling of the size. */
static int bin_of(const fh_heap *heap, int64_t size)
{
    const uint64_t granules = (uint64_t)size >> heap->granule_shift;
    const int dropped_bits = 60 - __builtin_clzll(granules | 8);
    return 8 * dropped_bits + (int)(granules >> dropped_bits);
}

static void add_to_bin(fh_heap *heap, fh_piece *piece)
{
    const int bin = bin_of(heap, piece->size);
    piece->is_free = true;
    piece->previous = NULL;
    piece->next = heap->bins[bin];
    if (piece->next)
        piece->next->previous = piece;
    heap->bins[bin] = piece;
    heap->occupied[bin / 64] |= UINT64_C(1) << (bin % 64);
}

static void remove_from_bin(fh_heap *heap, fh_piece *piece)
{
    piece->is_free = false;
    if (piece->next)
        piece->next->previous = piece->previous;
    if (piece->previous) {
        piece->previous->next = piece->next;
        return;
    }
    const int bin = bin_of(heap, piece->size);
    heap->bins[bin] = piece->next;
    if (!piece->next)
        heap->occupied[bin / 64] &= ~(UINT64_C(1) << (bin % 64));
}

/* Some pieces in the size's own bin may be too small; all in the later bins fit. */
static fh_piece *find_fit(const fh_heap *heap, int64_t size)
{
    const int own = bin_of(heap, size);
    fh_piece *piece = heap->bins[own];
    for (int tries = 0; piece && tries < 8; tries++, piece = piece->next) {
        if (piece->size >= size)
            return piece;
    }
    uint64_t wanted = ~UINT64_C(1) << (own % 64);
    for (int word = own / 64; word < FH_BIN_COUNT / 64; word++, wanted = UINT64_MAX) {
        const uint64_t found = heap->occupied[word] & wanted;
        if (found)
            return heap->bins[word * 64 + __builtin_ctzll(found)];
    }
    return NULL;
}

static fh_piece *new_header(fh_segment *segment)
{
    fh_piece *piece = segment->spares;
    if (piece) {
        segment->spares = piece->next;
        return piece;
    }
    piece = calloc(1, sizeof *piece);
    if (piece)
        piece->segment = segment;
    return piece;
}

static void retire_header(fh_piece *piece)
{
    piece->next = piece->segment->spares;
    piece->segment->spares = piece;
}

/* Leaves piece with its first size bytes, and makes rest the free piece that follows. */
static void split(fh_heap *heap, fh_piece *piece, int64_t size, fh_piece *rest)
{
    rest->block.data = (char *)piece->block.data + size;
    rest->size = piece->size - size;
    rest->before = piece;
    rest->after = piece->after;
    if (rest->after)
        rest->after->before = rest;
    piece->after = rest;
    piece->size = size;
    add_to_bin(heap, rest);
}

static void absorb_next(fh_piece *piece)
{
    fh_piece *absorbed = piece->after;
    piece->size += absorbed->size;
    piece->after = absorbed->after;
    if (piece->after)
        piece->after->before = piece;
    retire_header(absorbed);
}

fh_piece *fh_heap_take(fh_heap *heap, int64_t size)
{
    fh_piece *piece = find_fit(heap, size);
    if (!piece)
        return NULL;
    fh_segment *segment = piece->segment;
    fh_piece *rest = piece->size > size ? new_header(segment) : NULL;
    if (piece->size > size && !rest)
        return NULL;
    remove_from_bin(heap, piece);
    if (rest)
        split(heap, piece, size, rest);

    fh_piece **owners =
        &segment->owners[((char *)piece->block.data - segment->base) >> heap->granule_shift];
    const int64_t granules = size >> heap->granule_shift;
    for (int64_t i = 0; i < granules; i++)
        owners[i] = piece;
    return piece;
}

void fh_heap_give_back(fh_heap *heap, fh_piece *piece)
{
    if (piece->after && piece->after->is_free) {
        remove_from_bin(heap, piece->after);
        absorb_next(piece);
    }
    if (piece->before && piece->before->is_free) {
        piece = piece->before;
        remove_from_bin(heap, piece);
        absorb_next(piece);
    }
    add_to_bin(heap, piece);
}

bool fh_heap_grow(fh_heap *heap, int64_t size)
{
    /* Room to spare costs only addresses, and lets blocks that keep growing reuse their space. */
    fh_segment *segment = size < heap->segment_bytes
                              ? fh_segment_map(heap->segment_bytes, heap->granule_shift)
                              : NULL;
    if (!segment)
        segment = fh_segment_map(fh_round_up(size, FH_CHUNK_BYTES), heap->granule_shift);
    if (!segment)
        return false;
    fh_piece *piece = new_header(segment);
    if (!piece) {
        fh_segment_unmap(segment);
        return false;
    }
    piece->block.data = segment->base;
    piece->size = segment->size;
    add_to_bin(heap, piece);
    return true;
}

fh_released fh_heap_release(fh_heap *heap)
{
    fh_released released = {0, 0};
    for (int bin = bin_of(heap, FH_CHUNK_BYTES); bin < FH_BIN_COUNT; bin++) {
        for (fh_piece *piece = heap->bins[bin], *next; piece; piece = next) {
            next = piece->next;
            fh_segment *segment = piece->segment;
            released.bytes += fh_segment_release(segment, piece->block.data, piece->size);
            if (piece->size == segment->size) {
                remove_from_bin(heap, piece);
                retire_header(piece);
                fh_segment_unmap(segment);
                released.segments++;
            }
        }
    }
    return released;
}
