/* The caching allocator: blocks, their lookup, the statistics and the limits. */
#include "device_check.h"

static void start_afresh(int device)
{
    CHECK_OK(fh_memory_empty_cache(device, &err));
    CHECK_OK(fh_memory_reset_peaks(device, &err));
    CHECK_OK(fh_memory_reset_totals(device, &err));
    CHECK_EQ(stats_of(device).reserved_bytes.current, 0);
    CHECK_EQ(stats_of(device).segments.current, 0);
}

static void every_address_of_a_block_finds_it(void)
{
    const int64_t sizes[] = {0, 1, 511, 512, 513, 128 << 10, (128 << 10) + 1, MIB(5) + 3, MIB(300)};
    for (int device = FH_PINNED; device < 2; device++) {
        for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
            char *data = allocate(device, sizes[i]);
            const fh_block *block = fh_block_find(data);
            CHECK(block && block->data == data && !block->layout);
            CHECK_EQ(block->bytes, sizes[i]);
            CHECK_EQ(block->device, device);
            CHECK_EQ((uintptr_t)data % 512, 0);
            if (sizes[i]) {
                CHECK(fh_block_find(data + sizes[i] / 2) == block);
                CHECK(fh_block_find(data + sizes[i] - 1) == block);
                CHECK(!fh_block_find(data + sizes[i]));
            }
            fh_free(data);
            CHECK(!fh_block_find(data));
        }
    }
}

static void other_addresses_find_nothing(void)
{
    int local = 0;
    CHECK(!fh_block_find(NULL));
    CHECK(!fh_block_find(&local));
    CHECK(!fh_block_find((void *)UINTPTR_MAX)); // NOLINT(performance-no-int-to-ptr)
    fh_free(NULL);
}

static void a_layout_lasts_as_long_as_its_block(void)
{
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_FRACTAL_NZ, 2, 2, (int64_t[]){15, 17}, 0, &err));
    char *data = allocate(0, layout.storage_bytes - 1);
    CHECK_FAILS(fh_block_describe(fh_block_find(data), &layout, &err), FH_ERR_FORMAT, "1024 bytes");
    fh_free(data);

    data = allocate(0, layout.storage_bytes);
    CHECK_OK(fh_block_describe(fh_block_find(data), &layout, &err));
    layout.shape[1] = 0;
    CHECK_EQ(fh_block_find(data)->layout->shape[1], 17);
    fh_free(data);
    CHECK(allocate(0, layout.storage_bytes) == data);
    CHECK(!fh_block_find(data)->layout);
    fh_free(data);
}

static void random_blocks_stay_apart_and_are_counted(void)
{
    enum { SLOTS = 200 };
    char *blocks[SLOTS] = {0};
    int64_t sizes[SLOTS] = {0}, requested = 0, rounded = 0, peak = 0;
    uint64_t seed = 1;
    start_afresh(0);
    for (int step = 0; step < 50000; step++) {
        const int64_t i = random_between(&seed, 0, SLOTS - 1);
        if (blocks[i]) {
            CHECK(blocks[i][0] == (char)i && blocks[i][sizes[i] - 1] == (char)i);
            CHECK(fh_block_find(blocks[i] + sizes[i] - 1)->data == blocks[i]);
            fh_free(blocks[i]);
        }
        const int64_t size = random_between(&seed, 1, 1 << random_between(&seed, 0, 20));
        requested += size - sizes[i];
        rounded += (size + 511) / 512 * 512 - (sizes[i] + 511) / 512 * 512;
        peak = rounded > peak ? rounded : peak;
        blocks[i] = allocate(0, sizes[i] = size);
        blocks[i][0] = blocks[i][size - 1] = (char)i;
        if (step % 10000 == 0)
            CHECK_OK(fh_memory_empty_cache(0, &err));
    }
    const fh_memory_stats stats = stats_of(0);
    CHECK_EQ(stats.allocations.current, SLOTS);
    CHECK_EQ(stats.allocations.added, 50000);
    CHECK_EQ(stats.requested_bytes.current, requested);
    CHECK_EQ(stats.allocated_bytes.current, rounded);
    CHECK_EQ(stats.allocated_bytes.peak, peak);
    CHECK(stats.reserved_bytes.current >= rounded);
    CHECK_EQ(stats_of(1).allocations.current, 0);
    for (int i = 0; i < SLOTS; i++)
        fh_free(blocks[i]);
    start_afresh(0);
}

static void a_repeated_step_reserves_nothing_new(void)
{
    int64_t added = 0;
    for (int step = 0; step < 10; step++) {
        char *blocks[40];
        uint64_t seed = 2;
        for (int i = 0; i < 40; i++) {
            fh_free(allocate(0, random_between(&seed, 1, MIB(12))));
            blocks[i] = allocate(0, random_between(&seed, 1, MIB(12)));
        }
        for (int i = 39; i >= 0; i--)
            fh_free(blocks[i]);
        if (step == 2)
            added = stats_of(0).reserved_bytes.added;
    }
    CHECK_EQ(stats_of(0).reserved_bytes.added, added);
    start_afresh(0);
}

/* As a key/value cache grows by cat, while a small result of each step lives on. */
static void growing_sizes_keep_the_cache_bounded(void)
{
    enum { STEPS = 300 };
    for (int layers = 1; layers <= 16; layers *= 4) {
        char *caches[16] = {0}, *results[STEPS];
        for (int step = 0; step < STEPS; step++) {
            for (int layer = 0; layer < layers; layer++) {
                char *longer = allocate(0, (step + 1) * (int64_t)(1000000 / layers));
                fh_free(caches[layer]);
                caches[layer] = longer;
            }
            results[step] = allocate(0, 200000);
            const fh_memory_stats stats = stats_of(0);
            CHECK(stats.reserved_bytes.peak < 2 * stats.allocated_bytes.peak + MIB(64));
        }
        for (int layer = 0; layer < layers; layer++)
            fh_free(caches[layer]);
        for (int step = 0; step < STEPS; step++)
            fh_free(results[step]);
        start_afresh(0);
    }
}

static void a_full_device_releases_its_cache_then_fails_and_goes_on(void)
{
    void *data;
    start_afresh(1);
    fh_free(allocate(1, 100));
    char *all = allocate(1, MIB(1024));
    CHECK_EQ(stats_of(1).retries, 1);
    CHECK_FAILS(fh_malloc(1, 1, &data, &err), FH_ERR_NO_MEMORY, "NPU out of memory. Tried to");
    CHECK_FAILS(fh_malloc(1, SIZE_MAX, &data, &err), FH_ERR_NO_MEMORY, "1.00 GiB total capacity");
    CHECK_EQ(stats_of(1).failures, 2);
    fh_free(allocate(0, MIB(1)));
    fh_free(all);
    fh_free(allocate(1, 1));
}

static void a_fraction_limits_cached_memory_too(void)
{
    void *data;
    fh_free(allocate(1, MIB(600)));
    CHECK_OK(fh_memory_set_fraction(1, 0.5, &err));
    CHECK_FAILS(fh_malloc(1, MIB(513), &data, &err), FH_ERR_NO_MEMORY, "512.00 MiB allowed");
    fh_free(allocate(1, MIB(512)));
    CHECK_FAILS(fh_memory_set_fraction(1, 1.5, &err), FH_ERR_ARGUMENT, "from 0 to 1");
    CHECK_OK(fh_memory_set_fraction(1, 1, &err));
}

static void a_bad_device_is_named(void)
{
    void *data;
    CHECK_FAILS(fh_malloc(2, 1, &data, &err), FH_ERR_DEVICE, "valid indices are 0 to 1");
    CHECK_FAILS(fh_memory_empty_cache(-2, &err), FH_ERR_DEVICE, "index -2");
    CHECK_FAILS(fh_set_current_device(2, &err), FH_ERR_DEVICE, "index 2");
    CHECK_EQ(fh_current_device(), 0);
}

int main(void)
{
    clearenv();
    setenv("FOOTHILL_MEMORY", "1G", 1);
    RUN(every_address_of_a_block_finds_it);
    RUN(other_addresses_find_nothing);
    RUN(a_layout_lasts_as_long_as_its_block);
    RUN(random_blocks_stay_apart_and_are_counted);
    RUN(a_repeated_step_reserves_nothing_new);
    RUN(growing_sizes_keep_the_cache_bounded);
    RUN(a_full_device_releases_its_cache_then_fails_and_goes_on);
    RUN(a_fraction_limits_cached_memory_too);
    RUN(a_bad_device_is_named);
}
