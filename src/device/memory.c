#include "device/memory.h"

#include "core/error.h"
#include "device/heap.h"
#include "device/queue.h"
#include "device/sanitizer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SMALL_GRANULE_SHIFT = 9,
    LARGE_GRANULE_SHIFT = 14,
    MAX_SMALL_BYTES = 128 << 10,
    LARGE_SEGMENT_BYTES = 256 << 20,
    CACHE_ALLOWANCE_BYTES = 32 << 20,
};

/* The memory of one device, or the pinned memory. */
typedef struct {
    pthread_mutex_t lock;
    fh_memory_stats stats;
    fh_heap small, large;
} memory_pool;

static memory_pool pools[1 + FH_MAX_DEVICES];
static void (*_Atomic observer)(const fh_block *, int64_t);

__attribute__((constructor(101))) static void create_pools(void)
{
    for (memory_pool *pool = pools; pool <= pools + FH_MAX_DEVICES; pool++) {
        pthread_mutex_init(&pool->lock, NULL);
        pool->stats.fraction = 1;
        pool->small.granule_shift = SMALL_GRANULE_SHIFT;
        pool->large.granule_shift = LARGE_GRANULE_SHIFT;
        pool->large.segment_bytes = LARGE_SEGMENT_BYTES;
    }
}

static memory_pool *lock_pool(int device)
{
    memory_pool *pool = &pools[device - FH_PINNED];
    pthread_mutex_lock(&pool->lock);
    return pool;
}

static void unlock_pool(memory_pool *pool)
{
    pthread_mutex_unlock(&pool->lock);
}

void fh_pools_lock(void)
{
    for (int device = FH_PINNED; device < FH_MAX_DEVICES; device++)
        lock_pool(device);
}

void fh_pools_unlock(void)
{
    for (int i = 0; i <= FH_MAX_DEVICES; i++)
        unlock_pool(&pools[i]);
}

static fh_status check_pool(int device, fh_error *err)
{
    return device == FH_PINNED ? FH_OK : fh_require_device(device, err);
}

static int64_t capacity_of(int device)
{
    return device == FH_PINNED ? FH_MAX_BLOCK_BYTES : fh_get_settings()->capacity_bytes;
}

static int64_t limit_of(const memory_pool *pool, int device)
{
    return (int64_t)(pool->stats.fraction * (double)capacity_of(device));
}

static void count_up(fh_counter *counter, int64_t amount)
{
    counter->current += amount;
    counter->added += amount;
    if (counter->current > counter->peak)
        counter->peak = counter->current;
}

static void count_down(fh_counter *counter, int64_t amount)
{
    counter->current -= amount;
    counter->removed += amount;
}

static int64_t counted_bytes(int64_t requested)
{
    return fh_round_up(requested, 512);
}

void fh_memory_set_observer(void (*observe)(const fh_block *block, int64_t change))
{
    atomic_store(&observer, observe);
}

static void tell_observer(const fh_block *block, int sign)
{
    void (*observe)(const fh_block *, int64_t) = atomic_load(&observer);
    if (observe)
        observe(block, sign * counted_bytes(block->bytes));
}

static void release_cache(memory_pool *pool)
{
    const fh_released small = fh_heap_release(&pool->small);
    const fh_released large = fh_heap_release(&pool->large);
    count_down(&pool->stats.reserved_bytes, small.bytes + large.bytes);
    count_down(&pool->stats.segments, small.segments + large.segments);
}

/* The cache may grow to half the peak in use. Any more is made of sizes that nobody wants. */
static bool cache_is_bloated(const fh_memory_stats *stats, int64_t size, int64_t shortfall)
{
    const int64_t in_use = stats->allocated_bytes.current + size;
    const int64_t peak =
        in_use > stats->allocated_bytes.peak ? in_use : stats->allocated_bytes.peak;
    return stats->reserved_bytes.current + shortfall > peak + peak / 2 + CACHE_ALLOWANCE_BYTES;
}

/* Reserves what the piece lacks, unless that would pass the limit. */
static bool reserve(memory_pool *pool, int device, fh_piece *piece)
{
    const int64_t shortfall = fh_segment_shortfall(piece->segment, piece->block.data, piece->size);
    if (shortfall == 0)
        return true;
    if (cache_is_bloated(&pool->stats, piece->size, shortfall))
        release_cache(pool);
    if (pool->stats.reserved_bytes.current + shortfall > limit_of(pool, device))
        return false;
    fh_segment_reserve(piece->segment, piece->block.data, piece->size);
    count_up(&pool->stats.reserved_bytes, shortfall);
    return true;
}

static fh_piece *take_piece(memory_pool *pool, int device, int64_t bytes)
{
    /* The sanitizer protects pinned memory by the page, so such a block shares none. */
    if (device == FH_PINNED && fh_is_sanitizing())
        bytes = fh_round_up(bytes ? bytes : 1, getpagesize());
    fh_heap *heap = bytes <= MAX_SMALL_BYTES ? &pool->small : &pool->large;
    const int64_t size = fh_round_up(bytes ? bytes : 1, (int64_t)1 << heap->granule_shift);
    fh_piece *piece = fh_heap_take(heap, size);
    if (!piece && size <= limit_of(pool, device) && fh_heap_grow(heap, size)) {
        count_up(&pool->stats.segments, 1);
        piece = fh_heap_take(heap, size);
    }
    if (piece && !reserve(pool, device, piece)) {
        fh_heap_give_back(heap, piece);
        return NULL;
    }
    return piece;
}

static fh_piece *allocate(int device, int64_t bytes)
{
    memory_pool *pool = lock_pool(device);
    fh_piece *piece = take_piece(pool, device, bytes);
    if (piece) {
        piece->block = (fh_block){piece->block.data, bytes, device, false, NULL};
        piece->is_live = true;
        piece->holders = 1;
        piece->streams = 0;
        count_up(&pool->stats.allocations, 1);
        count_up(&pool->stats.requested_bytes, bytes);
        count_up(&pool->stats.allocated_bytes, counted_bytes(bytes));
        FH_UNPOISON(piece->block.data, bytes);
    }
    unlock_pool(pool);
    return piece;
}

/* Queued work may hold freed blocks, so it has to finish first. */
static void empty_cache(int device, int retries)
{
    fh_queues_drain();
    memory_pool *pool = lock_pool(device);
    release_cache(pool);
    pool->stats.retries += retries;
    unlock_pool(pool);
}

typedef struct {
    char text[32];
} size_text;

static size_text format_size(double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    int unit = 0;
    for (; unit < 3 && bytes >= 1024; unit++)
        bytes /= 1024;
    size_text size;
    (void)snprintf(size.text, sizeof size.text, "%.*f %s", unit ? 2 : 0, bytes, units[unit]);
    return size;
}

static fh_status out_of_memory(int device, size_t bytes, fh_error *err)
{
    memory_pool *pool = lock_pool(device);
    release_cache(pool);
    pool->stats.failures++;
    const double allocated = (double)pool->stats.allocated_bytes.current;
    const double reserved = (double)pool->stats.reserved_bytes.current;
    const double limit = (double)limit_of(pool, device);
    unlock_pool(pool);

    const double wanted = (double)bytes;
    const double capacity = (double)capacity_of(device);
    if (device == FH_PINNED)
        return FH_FAIL(
            err, FH_ERR_NO_MEMORY,
            "NPU out of memory. The host refused %s of pinned memory (%s already pinned).",
            format_size(wanted).text, format_size(allocated).text);
    const char *cause = "FOOTHILL_MEMORY sets the capacity.";
    if (reserved + wanted + (double)FH_CHUNK_BYTES <= limit)
        cause = "The device has room, but the host refused the memory.";
    else if (limit < capacity)
        cause = "The process is limited to a fraction of the capacity.";
    return FH_FAIL(err, FH_ERR_NO_MEMORY,
                   "NPU out of memory. Tried to allocate %s (NPU %d; %s total capacity; %s already "
                   "allocated; %s free; %s allowed; %s reserved in total). %s",
                   format_size(wanted).text, device, format_size(capacity).text,
                   format_size(allocated).text, format_size(capacity - reserved).text,
                   format_size(limit).text, format_size(reserved).text, cause);
}

fh_status fh_malloc(int device, size_t bytes, void **data, fh_error *err)
{
    FH_TRY(check_pool(device, err));
    if (!data)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "data is NULL");
    if (bytes > (size_t)FH_MAX_BLOCK_BYTES)
        return out_of_memory(device, bytes, err);
    fh_piece *piece = allocate(device, (int64_t)bytes);
    if (!piece) {
        empty_cache(device, 1);
        piece = allocate(device, (int64_t)bytes);
    }
    if (!piece)
        return out_of_memory(device, bytes, err);
    if (fh_is_sanitizing())
        fh_sanitize_malloc(piece);
    tell_observer(&piece->block, 1);
    *data = piece->block.data;
    return FH_OK;
}

static void drop_holder(memory_pool *pool, fh_piece *piece)
{
    if (--piece->holders > 0)
        return;
    FH_POISON(piece->block.data, piece->size);
    const bool is_small = piece->segment->granule_shift == SMALL_GRANULE_SHIFT;
    fh_heap_give_back(is_small ? &pool->small : &pool->large, piece);
}

void fh_piece_hold(fh_piece *piece)
{
    memory_pool *pool = lock_pool(piece->block.device);
    piece->holders++;
    unlock_pool(pool);
}

void fh_piece_drop(fh_piece *piece)
{
    memory_pool *pool = lock_pool(piece->block.device);
    drop_holder(pool, piece);
    unlock_pool(pool);
}

typedef struct {
    fh_work work;
    fh_piece *piece;
} delayed_drop;

static fh_status run_delayed_drop(fh_work *work)
{
    fh_piece_drop(((delayed_drop *)work)->piece);
    return FH_OK;
}

static void hold_until_done(fh_piece *piece, fh_queue *queue)
{
    if (fh_queue_is_idle(queue))
        return;
    delayed_drop *drop = malloc(sizeof *drop);
    if (!drop) {
        fh_queue_drain(queue);
        return;
    }
    *drop = (delayed_drop){{.run = run_delayed_drop}, piece};
    fh_piece_hold(piece);
    fh_queue_submit(queue, &drop->work);
}

void fh_free(void *data)
{
    fh_piece *piece = fh_piece_find(data);
    if (!piece || piece->block.data != data)
        return;
    tell_observer(&piece->block, -1);
    if (fh_is_sanitizing())
        fh_sanitize_free(piece);
    const int device = piece->block.device;
    for (uint64_t ids = piece->streams; ids; ids &= ids - 1)
        hold_until_done(piece, fh_queue_of((fh_stream){device, __builtin_ctzll(ids)}));

    memory_pool *pool = lock_pool(device);
    piece->is_live = false;
    count_down(&pool->stats.allocations, 1);
    count_down(&pool->stats.requested_bytes, piece->block.bytes);
    count_down(&pool->stats.allocated_bytes, counted_bytes(piece->block.bytes));
    drop_holder(pool, piece);
    unlock_pool(pool);
}

const fh_block *fh_block_find(const void *address)
{
    return (fh_block *)fh_piece_find(address);
}

fh_status fh_block_describe(const fh_block *block, const fh_layout *layout, fh_error *err)
{
    if (!block || !layout || layout->rank < 0 || layout->rank > FH_MAX_RANK)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "a block and a layout from fh_layout_init are needed");
    if (layout->storage_bytes > block->bytes)
        return FH_FAIL(err, FH_ERR_FORMAT,
                       "the layout needs %" PRId64 " bytes, but the block has %" PRId64,
                       layout->storage_bytes, block->bytes);
    fh_piece *piece = (fh_piece *)block;
    memmove(&piece->layout, layout,
            offsetof(fh_layout, shape) + (size_t)layout->rank * sizeof layout->shape[0]);
    piece->block.layout = &piece->layout;
    piece->block.is_blocked = fh_layout_is_blocked(layout);
    return FH_OK;
}

fh_status fh_block_record_stream(const fh_block *block, fh_stream stream, fh_error *err)
{
    if (!block)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "block is NULL");
    FH_TRY(fh_require_stream(stream, err));
    /* Only a copy reaches a block from another device's stream, and a copy holds its blocks. */
    if (stream.device != block->device)
        return FH_OK;
    memory_pool *pool = lock_pool(block->device);
    ((fh_piece *)block)->streams |= UINT64_C(1) << stream.id;
    unlock_pool(pool);
    return FH_OK;
}

fh_status fh_memory_get_stats(int device, fh_memory_stats *stats, fh_error *err)
{
    FH_TRY(check_pool(device, err));
    if (!stats)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "stats is NULL");
    memory_pool *pool = lock_pool(device);
    *stats = pool->stats;
    unlock_pool(pool);
    stats->capacity_bytes = capacity_of(device);
    return FH_OK;
}

static void for_each_counter(fh_memory_stats *stats, void (*change)(fh_counter *))
{
    change(&stats->allocations);
    change(&stats->requested_bytes);
    change(&stats->allocated_bytes);
    change(&stats->segments);
    change(&stats->reserved_bytes);
}

static void reset_peak(fh_counter *counter)
{
    counter->peak = counter->current;
}

static void reset_totals(fh_counter *counter)
{
    counter->added = counter->removed = 0;
}

fh_status fh_memory_reset_peaks(int device, fh_error *err)
{
    FH_TRY(check_pool(device, err));
    memory_pool *pool = lock_pool(device);
    for_each_counter(&pool->stats, reset_peak);
    unlock_pool(pool);
    return FH_OK;
}

fh_status fh_memory_reset_totals(int device, fh_error *err)
{
    FH_TRY(check_pool(device, err));
    memory_pool *pool = lock_pool(device);
    for_each_counter(&pool->stats, reset_totals);
    pool->stats.retries = pool->stats.failures = 0;
    unlock_pool(pool);
    return FH_OK;
}

fh_status fh_memory_set_fraction(int device, double fraction, fh_error *err)
{
    FH_TRY(fh_require_device(device, err));
    if (!(fraction >= 0 && fraction <= 1))
        return FH_FAIL(err, FH_ERR_ARGUMENT, "the fraction is %g, but must be from 0 to 1",
                       fraction);
    memory_pool *pool = lock_pool(device);
    pool->stats.fraction = fraction;
    if (pool->stats.reserved_bytes.current > limit_of(pool, device))
        release_cache(pool);
    unlock_pool(pool);
    return FH_OK;
}

fh_status fh_memory_empty_cache(int device, fh_error *err)
{
    FH_TRY(check_pool(device, err));
    empty_cache(device, 0);
    return FH_OK;
}
