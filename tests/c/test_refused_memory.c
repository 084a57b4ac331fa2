/*
 * The host refuses each allocation and each thread in turn. Every call must then either succeed
 * with the right result or return FH_ERR_NO_MEMORY, and leak nothing. The linker's --wrap sends the
 * library's requests here.
 */
#include "device_check.h"

#include "core/cache.h"
#include "core/error.h"
#include "device/segment.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_long requests, first_refused, last_refused, live_blocks, mapped_bytes;

static bool refuses(void)
{
    const long request = ++requests;
    return request >= first_refused && request <= last_refused;
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    return refuses() ? NULL : counted(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return refuses() ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
    void *block = refuses() ? NULL : __real_aligned_alloc(alignment, size);
    /* A thread keeps its scratch until it ends. */
    return size == FH_KEEPSAKE_BYTES + FH_SCRATCH_BYTES ? block : counted(block);
}

WRAP(void *, realloc, void *block, size_t size)
{
    if (refuses())
        return NULL;
    live_blocks += !block;
    return __real_realloc(block, size);
}

WRAP(void, free, void *block)
{
    live_blocks -= block != NULL;
    __real_free(block);
}

WRAP(void *, mmap, void *at, size_t size, int protection, int flags, int file, off_t offset)
{
    if (refuses())
        return MAP_FAILED;
    /* The leaves of the address map are kept on purpose. */
    mapped_bytes += size == sizeof(fh_map_leaf) ? 0 : (long)size;
    return __real_mmap(at, size, protection, flags, file, offset);
}

WRAP(int, munmap, void *at, size_t size)
{
    mapped_bytes -= (long)size;
    return __real_munmap(at, size);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *),
     void *argument)
{
    return refuses() ? EAGAIN : __real_pthread_create(thread, options, run, argument);
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

enum { SIDE = 400, COUNT = SIDE * SIDE, SIZE = 4 * COUNT };

static const int64_t shape[] = {SIDE, SIDE}, transposed[] = {1, SIDE};
static int32_t values[COUNT], result[COUNT];
static fh_layout nz;

#define MATRIX(pointer) (&(fh_view){(pointer), FH_INT32, 2, shape, NULL, 0})
#define TRANSPOSED(pointer) (&(fh_view){(pointer), FH_INT32, 2, shape, transposed, 0})

/* What a scenario owns, to be freed however it ends. */
static void *blocks[3];
static fh_event *event;

static bool is_transposed(const int32_t *matrix)
{
    for (int i = 0; i < COUNT; i++) {
        if (matrix[i] != values[i % SIDE * SIDE + i / SIDE])
            return false;
    }
    return true;
}

static fh_status allocating(fh_error *err)
{
    FH_TRY(fh_malloc(0, 100, &blocks[0], err));
    FH_TRY(fh_malloc(1, MIB(3), &blocks[1], err));
    return fh_malloc(FH_PINNED, 100, &blocks[2], err);
}

static fh_status overlapping_copies(fh_error *err)
{
    memcpy(result, values, SIZE);
    const fh_status status = fh_copy(MATRIX(result), TRANSPOSED(result), err);
    CHECK(status == FH_OK ? is_transposed(result) : memcmp(result, values, SIZE) == 0);
    FH_TRY(status);
    FH_TRY(fh_copy_list(MATRIX(result), TRANSPOSED(result), 1, err));
    CHECK(memcmp(result, values, SIZE) == 0);
    FH_TRY(fh_flatten(FLAT(result, FH_INT32, COUNT), TRANSPOSED(result), 1, err));
    CHECK(is_transposed(result));
    return FH_OK;
}

static fh_status permuting(fh_error *err)
{
    FH_TRY(fh_random_permutation(MATRIX(result), (fh_rng){1, 2}, err));
    int64_t sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += result[i];
    CHECK_EQ(sum, (int64_t)COUNT * (COUNT - 1) / 2);
    return FH_OK;
}

static fh_status blocked_transfers(fh_error *err)
{
    FH_TRY(fh_malloc(0, (size_t)nz.storage_bytes, &blocks[0], err));
    FH_TRY(fh_block_describe(fh_block_find(blocks[0]), &nz, err));
    FH_TRY(fh_transfer_pack(blocks[0], FH_INT32, MATRIX(values), err));
    FH_TRY(fh_transfer(MATRIX(blocks[0]), TRANSPOSED(blocks[0]), false, err));
    FH_TRY(fh_transfer_flatten(FLAT(result, FH_INT32, COUNT), MATRIX(blocks[0]), 1, err));
    CHECK(is_transposed(result));
    return FH_OK;
}

static fh_status queued_transfers(fh_error *err)
{
    const fh_stream side = new_stream(0);
    FH_TRY(fh_malloc(FH_PINNED, SIZE, &blocks[0], err));
    FH_TRY(fh_malloc(FH_PINNED, SIZE, &blocks[1], err));
    FH_TRY(fh_malloc(0, SIZE, &blocks[2], err));
    FH_TRY(fh_event_create(&event, err));
    memcpy(blocks[0], values, SIZE);
    memset(blocks[1], 0, SIZE);
    FH_TRY(transfer_on(side, MATRIX(blocks[2]), TRANSPOSED(blocks[0]), true, err));
    FH_TRY(fh_event_record(event, side, err));
    FH_TRY(fh_stream_wait_event(default_stream, event, err));
    FH_TRY(fh_transfer(MATRIX(blocks[1]), MATRIX(blocks[2]), true, err));
    FH_TRY(fh_block_record_stream(fh_block_find(blocks[2]), default_stream, err));
    fh_free(blocks[2]);
    blocks[2] = NULL;
    FH_TRY(fh_stream_synchronize(default_stream, err));
    CHECK(is_transposed(blocks[1]));
    return FH_OK;
}

static void clean_up(void)
{
    for (int i = 0; i < 3; i++) {
        fh_free(blocks[i]);
        blocks[i] = NULL;
    }
    fh_event_destroy(event);
    event = NULL;
    CHECK_OK(fh_device_synchronize(0, &err));
    for (int device = FH_PINNED; device < 2; device++) {
        CHECK_OK(fh_memory_empty_cache(device, &err));
        CHECK_EQ(stats_of(device).reserved_bytes.current, 0);
    }
}

/* Some calls try again, so requests are refused both singly and from one on. */
static void refuse_in_turn(fh_status (*scenario)(fh_error *))
{
    int failures = 0;
    for (int lasting = 0; lasting <= 1; lasting++) {
        for (long turn = 1; turn == 1 || requests >= turn - 1; turn++) {
            requests = 0;
            first_refused = turn;
            last_refused = lasting ? INT32_MAX : turn;
            fh_error err = {""};
            const fh_status status = scenario(&err);
            CHECK(status == FH_OK || (status == FH_ERR_NO_MEMORY && *err.message));
            CHECK(status == FH_OK || requests >= turn);
            failures += status != FH_OK;
            clean_up();
            CHECK_EQ(live_blocks, 0);
            CHECK_EQ(mapped_bytes, 0);
        }
    }
    CHECK(failures > 0);
}

int main(void)
{
    clearenv();
    const pid_t child = fork();
    if (child == 0)
        setenv("TORCH_NPU_SANITIZER", "1", 1);
    for (int i = 0; i < COUNT; i++)
        values[i] = i;
    CHECK_OK(fh_layout_init(&nz, FH_FORMAT_FRACTAL_NZ, 4, 2, shape, 0, &err));

    refuse_in_turn(allocating);
    refuse_in_turn(overlapping_copies);
    refuse_in_turn(permuting);
    refuse_in_turn(blocked_transfers);
    refuse_in_turn(queued_transfers);

    int status = 0;
    CHECK(child == 0 || waitpid(child, &status, 0) == child);
    CHECK_EQ(status, 0);
}
