/* Eight threads share the streams, the events and the allocator. ThreadSanitizer is the judge. */
#include "device_check.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 8, ROUNDS = 300, STREAMS = 4 };

static fh_stream streams[STREAMS];
static fh_event *shared_event;

/* Up on one stream and down on another, freeing each block as early as is allowed. */
static void round_trip(uint64_t *seed)
{
    const fh_stream up = streams[next_random(seed) % STREAMS];
    const fh_stream down = streams[next_random(seed) % STREAMS];
    const int64_t bytes = random_between(seed, 1, 1 << random_between(seed, 8, 18));
    const int value = (int)random_between(seed, 1, 100);
    char *in = allocate_filled(FH_PINNED, bytes, value),
         *out = allocate_filled(FH_PINNED, bytes, 0);
    char *device = allocate(0, bytes);
    CHECK_OK(fh_block_record_stream(fh_block_find(device + bytes - 1), down, &err));
    queue_copy(up, device, in, bytes);
    fh_free(in);
    wait_for_stream(down, up);
    queue_copy(down, out, device, bytes);
    fh_free(device);

    fh_event *landed = recorded_event(down);
    CHECK_OK(fh_event_record(shared_event, up, &err));
    CHECK_OK(fh_stream_wait_event(down, shared_event, &err));
    CHECK_OK(fh_event_synchronize(landed, &err));
    fh_event_destroy(landed);
    CHECK(is_filled(out, bytes, value));
    fh_free(out);
}

static void *work(void *seed)
{
    for (int round = 0; round < ROUNDS; round++) {
        round_trip(seed);
        if (round % 50 == 0) {
            CHECK_OK(fh_memory_empty_cache(round % 100 ? 0 : FH_PINNED, &err));
            CHECK_OK(fh_device_synchronize(0, &err));
        }
    }
    return NULL;
}

static void check_in_child(void (*test)(void))
{
    const pid_t child = fork();
    if (child == 0) {
        test();
        _exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

static void takes_every_lock(void)
{
    CHECK_OK(fh_device_synchronize(0, &err));
    CHECK_OK(fh_event_synchronize(shared_event, &err));
    CHECK_OK(fh_memory_empty_cache(0, &err));
    CHECK_OK(fh_memory_empty_cache(FH_PINNED, &err));
}

static void threads_share_the_runtime(void)
{
    for (int i = 1; i < STREAMS; i++)
        streams[i] = new_stream(0);
    shared_event = recorded_event(default_stream);
    pthread_t threads[THREADS];
    uint64_t seeds[THREADS];
    for (int i = 0; i < THREADS; i++) {
        seeds[i] = (uint64_t)i;
        CHECK_EQ(pthread_create(&threads[i], NULL, work, &seeds[i]), 0);
    }
    for (int i = 0; i < 10; i++)
        check_in_child(takes_every_lock);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    takes_every_lock();
    fh_event_destroy(shared_event);
    CHECK_EQ(stats_of(0).allocations.added, THREADS * ROUNDS);
    CHECK_EQ(stats_of(0).reserved_bytes.current, 0);
    CHECK_EQ(stats_of(FH_PINNED).reserved_bytes.current, 0);
}

static void also_with_the_race_sanitizer(void)
{
    setenv("TORCH_NPU_SANITIZER", "1", 1);
    threads_share_the_runtime();
    CHECK(fh_sanitizer_enabled());
    exit(0);
}

int main(void)
{
    clearenv();
    check_in_child(also_with_the_race_sanitizer); /* first, as the settings are read only once */
    RUN(threads_share_the_runtime);
}
