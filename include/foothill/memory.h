/** The caching allocator for device memory and pinned host memory. */
#ifndef FOOTHILL_MEMORY_H
#define FOOTHILL_MEMORY_H

#include <foothill/format.h>
#include <foothill/stream.h>

FH_BEGIN_DECLS

/** Stands for pinned host memory where a function takes a device. */
#define FH_PINNED (-1)

/** One allocation. */
typedef struct {
    void *data;
    int64_t bytes; /**< as requested */
    int32_t device;
    bool is_blocked;         /**< it has a layout, in a blocked format */
    const fh_layout *layout; /**< NULL until fh_block_describe */
} fh_block;

/**
 * Allocates uninitialised memory, aligned to 512 bytes or more, for the device's current stream.
 *
 * Zero bytes also give a block of their own. Past the device's capacity, or if the host refuses,
 * it releases the cache and tries again, then returns FH_ERR_NO_MEMORY.
 */
FH_API FH_NODISCARD fh_status fh_malloc(int device, size_t bytes, void **data, fh_error *err);

/** Gives up memory from fh_malloc, or NULL. Queued work that uses it keeps it alive. */
FH_API void fh_free(void *data);

/** The live block that contains address, or NULL. Takes no lock. Valid until the block is freed. */
FH_API const fh_block *fh_block_find(const void *address);

/** Records a copy of layout with the block. FH_ERR_FORMAT if the block is too small for it. */
FH_API FH_NODISCARD fh_status fh_block_describe(const fh_block *block, const fh_layout *layout,
                                                fh_error *err);

/** Once the block is freed, delays its reuse until stream has done what it then has queued. */
FH_API FH_NODISCARD fh_status fh_block_record_stream(const fh_block *block, fh_stream stream,
                                                     fh_error *err);

typedef struct {
    int64_t current;
    int64_t peak;
    int64_t added;   /**< in total */
    int64_t removed; /**< in total */
} fh_counter;

typedef struct {
    fh_counter allocations;
    fh_counter requested_bytes;
    fh_counter allocated_bytes; /**< each request rounded up to a multiple of 512 */
    fh_counter segments;
    fh_counter reserved_bytes; /**< taken from the host: in use or cached */
    int64_t retries;           /**< times that the cache was released to make room */
    int64_t failures;
    int64_t capacity_bytes;
    double fraction; /**< of the capacity that this process may use */
} fh_memory_stats;

FH_API FH_NODISCARD fh_status fh_memory_get_stats(int device, fh_memory_stats *stats,
                                                  fh_error *err);

/** Sets each peak to the current value. */
FH_API FH_NODISCARD fh_status fh_memory_reset_peaks(int device, fh_error *err);

/** Sets the totals, retries and failures to zero. */
FH_API FH_NODISCARD fh_status fh_memory_reset_totals(int device, fh_error *err);

/** Limits the device to a fraction, from 0 to 1, of its capacity. */
FH_API FH_NODISCARD fh_status fh_memory_set_fraction(int device, double fraction, fh_error *err);

/** Returns the device's cached memory to the host. */
FH_API FH_NODISCARD fh_status fh_memory_empty_cache(int device, fh_error *err);

/**
 * For profilers: has observe called after each fh_malloc and before each fh_free, on their thread.
 *
 * change is what the block adds to allocated_bytes, or is about to take from it. NULL ends this.
 */
FH_API void fh_memory_set_observer(void (*observe)(const fh_block *block, int64_t change));

FH_END_DECLS

#endif
