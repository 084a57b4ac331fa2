/* The race sanitizer: each race is reported, and its cure is not. */
#include "device_check.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 256 << 10 };

static fh_stream first, second, third;
static volatile int current_line;

static fh_source_line locate(void)
{
    return (fh_source_line){"user.py", current_line};
}

static fh_status reads(fh_stream stream, const fh_view *view, fh_error *err)
{
    return fh_sanitizer_access(stream, "sum", view, false, err);
}

static fh_status writes(fh_stream stream, const fh_view *view, fh_error *err)
{
    return fh_sanitizer_access(stream, "fill", view, true, err);
}

static void settle_and_free(char *a, char *b)
{
    CHECK_OK(fh_device_synchronize(0, &err));
    fh_free(a);
    fh_free(b);
}

static void a_report_names_both_accesses(void)
{
    char *data = allocate(0, 64);
    current_line = 10;
    CHECK_OK(writes(default_stream, BYTES(data, 64), &err));
    current_line = 20;
    const char *parts[] = {"NPU data race",
                           "write by fill on the default stream of NPU 0, at user.py:10",
                           "read by sum on stream 1 of NPU 0, at user.py:20", "wait_stream"};
    for (int i = 0; i < 4; i++)
        CHECK_FAILS(reads(first, BYTES(data + 63, 1), &err), FH_ERR_RACE, parts[i]);
    settle_and_free(data, NULL);
}

static void order_passes_through_events_and_the_host(void)
{
    char *data = allocate(0, 64);
    const fh_view *all = BYTES(data, 64);
    wait_for_stream(second, first);
    CHECK_OK(writes(first, all, &err));
    CHECK_FAILS(reads(second, all, &err), FH_ERR_RACE, "two streams");
    wait_for_stream(third, first);
    wait_for_stream(second, third);
    CHECK_OK(reads(second, all, &err));
    CHECK_OK(reads(third, all, &err));
    CHECK_OK(fh_stream_take_turn(second, &err));
    CHECK_FAILS(writes(third, all, &err), FH_ERR_RACE, "read by sum on stream 2");
    CHECK_OK(fh_stream_synchronize(second, &err));
    CHECK_OK(writes(third, all, &err));
    settle_and_free(data, NULL);
}

static void a_copy_between_devices_orders_their_streams(void)
{
    char *from = allocate_filled(0, 64, 1), *to = allocate(1, 64);
    CHECK_OK(writes(fh_current_stream(1), BYTES(to, 64), &err));
    CHECK_OK(fh_transfer(BYTES(to, 64), BYTES(from, 64), false, &err));
    CHECK_OK(reads(fh_current_stream(1), BYTES(to, 64), &err));
    CHECK_FAILS(writes(first, BYTES(from, 64), &err), FH_ERR_RACE, "read by a copy");
    settle_and_free(from, to);
}

typedef struct {
    int64_t shape[2], strides[2];
    fh_view view;
    bool touches[512];
} random_view;

static void draw_view(random_view *drawn, char *data, uint64_t *seed)
{
    const int64_t size = random_between(seed, 1, 4), start = random_between(seed, 230, 270);
    *drawn =
        (random_view){.view = {data + start, FH_OPAQUE(size), 2, drawn->shape, drawn->strides, 0}};
    for (int d = 0; d < 2; d++) {
        drawn->shape[d] = random_between(seed, 1, 4);
        drawn->strides[d] = random_between(seed, -8, 8);
    }
    for (int64_t i = 0; i < drawn->shape[0]; i++) {
        for (int64_t j = 0; j < drawn->shape[1]; j++)
            memset(drawn->touches + start + size * (i * drawn->strides[0] + j * drawn->strides[1]),
                   true, (size_t)size);
    }
}

/* The model keeps every access, with a clock for each stream, and compares byte by byte. */
static void random_programs_agree_with_a_model(void)
{
    enum { STEPS = 24 };
    const fh_stream streams[] = {first, second, third};
    uint64_t seed = 3;
    int races = 0, clean = 0;
    for (int program = 0; program < 1000; program++) {
        char *data = allocate(0, 512);
        random_view views[STEPS];
        bool is_write[STEPS];
        uint32_t made = 0, known[3] = {0}; /* a bit for each step */
        for (int step = 0; step < STEPS; step++) {
            const int64_t s = random_between(&seed, 0, 2), other = random_between(&seed, 0, 2);
            if (next_random(&seed) % 2) {
                wait_for_stream(streams[s], streams[other]);
                known[s] |= known[other];
            }
            draw_view(&views[step], data, &seed);
            is_write[step] = next_random(&seed) % 2;
            bool conflicts = false;
            for (int earlier = 0; earlier < step; earlier++) {
                if ((made & ~known[s]) >> earlier & 1 && (is_write[earlier] || is_write[step])) {
                    for (int byte = 0; byte < 512; byte++)
                        conflicts |= views[earlier].touches[byte] && views[step].touches[byte];
                }
            }
            CHECK_EQ(fh_sanitizer_access(streams[s], "op", &views[step].view, is_write[step], NULL),
                     conflicts ? FH_ERR_RACE : FH_OK);
            *(conflicts ? &races : &clean) += 1;
            made |= (uint32_t)!conflicts << step;
            known[s] |= (uint32_t)!conflicts << step;
        }
        settle_and_free(data, NULL);
    }
    CHECK(races > 2000 && clean > 2000);
}

static void a_long_loop_over_rows_is_remembered(void)
{
    char *data = allocate(0, SIZE);
    for (int row = 0; row < SIZE; row += 16)
        CHECK_OK(writes(first, BYTES(data + row, 16), &err));
    CHECK_FAILS(reads(second, BYTES(data, 1), &err), FH_ERR_RACE, "two streams");
    settle_and_free(data, NULL);
}

static void reuse_needs_record_stream_or_a_wait(void)
{
    enum { NOTHING, RECORD, WAIT };
    for (int cure = NOTHING; cure <= WAIT; cure++) {
        char *old = allocate(0, SIZE);
        CHECK_OK(reads(first, BYTES(old, SIZE), &err));
        if (cure == RECORD)
            CHECK_OK(fh_block_record_stream(fh_block_find(old), first, &err));
        fh_free(old);
        char *temporary = allocate(0, SIZE), *fresh = allocate(0, SIZE);
        if (cure == WAIT)
            wait_for_stream(default_stream, first);
        if (cure == NOTHING)
            CHECK_FAILS(writes(default_stream, BYTES(fresh, SIZE), &err), FH_ERR_RACE,
                        "record_stream");
        else
            CHECK_OK(writes(default_stream, BYTES(fresh, SIZE), &err));
        settle_and_free(temporary, fresh);
    }
}

static void the_host_may_read_but_not_write_an_upload(void)
{
    const int64_t sizes[] = {1, 5000, SIZE};
    for (int i = 0; i < 3; i++) {
        char *host = allocate_filled(FH_PINNED, sizes[i], 1), *device = allocate(0, sizes[i]);
        volatile char *last = host + sizes[i] - 1;
        queue_copy(first, device, host, sizes[i]);
        CHECK_EQ(*last, 1);
        CHECK_OK(fh_stream_synchronize(first, &err));
        *last = 2;

        queue_copy(first, device, host, sizes[i]);
        CHECK_OK(fh_stream_synchronize(second, &err));
        current_line = 30;
        *last = 3;
        current_line = 31;
        CHECK_FAILS(fh_stream_synchronize(first, &err), FH_ERR_RACE,
                    "write by the host, at user.py:30");
        CHECK_EQ(*last, 3);
        settle_and_free(host, device);
    }
}

static void the_host_may_not_read_a_download(void)
{
    char *host = allocate(FH_PINNED, 16), *device = allocate_filled(0, 16, 5);
    queue_copy(first, host, device, 16);
    queue_copy(first, device, host, 16);
    CHECK_FAILS(transfer_on(second, BYTES(device, 16), BYTES(host, 16), true, &err), FH_ERR_RACE,
                "pinned block");
    fh_event *event = recorded_event(first);
    CHECK_EQ(*(volatile char *)host, 5);
    CHECK_FAILS(fh_event_synchronize(event, &err), FH_ERR_RACE, "destination of a download");

    queue_copy(first, host, device, 16);
    CHECK_OK(fh_event_record(event, first, &err));
    CHECK_OK(fh_event_synchronize(event, &err));
    CHECK_EQ(*(volatile char *)host, 5);
    fh_event_destroy(event);
    settle_and_free(host, device);
}

static void slices_that_share_a_page_are_told_apart(void)
{
    enum { HALF = SIZE / 2 + 100 };
    char *host = allocate_filled(FH_PINNED, 2 * HALF, 1), *device = allocate(0, 2 * HALF);
    queue_copy(first, device, host, HALF);
    memset(host + HALF, 2, HALF);
    queue_copy(second, device + HALF, host + HALF, HALF);
    CHECK_OK(fh_stream_synchronize(first, &err));
    memset(host, 3, HALF);
    CHECK_OK(fh_stream_synchronize(first, &err));
    host[HALF] = 4;
    CHECK_FAILS(fh_stream_synchronize(second, &err), FH_ERR_RACE, "source of an upload");
    settle_and_free(host, device);
}

static void freed_pinned_memory_is_open_again(void)
{
    char *host = allocate(FH_PINNED, SIZE), *device = allocate_filled(0, SIZE, 1);
    queue_copy(first, host, device, SIZE);
    fh_free(host);
    CHECK(allocate_filled(FH_PINNED, SIZE, 2) == host);
    settle_and_free(host, device);
}

static void leave(int number)
{
    _exit(number);
}

static void other_faults_reach_the_earlier_handler(void)
{
    const pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGSEGV, leave);
        char *host = allocate(FH_PINNED, 16);
        queue_copy(first, host, allocate_filled(0, 16, 9), 16);
        CHECK_EQ(*(volatile char *)host, 9);
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
        _exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == SIGSEGV);
}

int main(void)
{
    clearenv();
    setenv("TORCH_NPU_SANITIZER", "1", 1);
    fh_sanitizer_set_locator(locate);
    first = new_stream(0);
    second = new_stream(0);
    third = new_stream(0);
    RUN(a_report_names_both_accesses);
    RUN(order_passes_through_events_and_the_host);
    RUN(a_copy_between_devices_orders_their_streams);
    RUN(random_programs_agree_with_a_model);
    RUN(a_long_loop_over_rows_is_remembered);
    RUN(reuse_needs_record_stream_or_a_wait);
    RUN(the_host_may_read_but_not_write_an_upload);
    RUN(the_host_may_not_read_a_download);
    RUN(slices_that_share_a_page_are_told_apart);
    RUN(freed_pinned_memory_is_open_again);
    RUN(other_faults_reach_the_earlier_handler);
}
