/* Streams, events and queued copies. A gate holds a stream still, so no test depends on timing. */
#include "device_check.h"

#include "device/queue.h"

#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 256 << 10 };

static sem_t gate;

static fh_status wait_at_gate(fh_work *work)
{
    (void)work;
    sem_wait(&gate);
    return FH_OK;
}

static void close_gate(fh_stream stream)
{
    fh_work *work = malloc(sizeof *work);
    CHECK(work);
    work->run = wait_at_gate;
    fh_queue_submit(fh_queue_of(stream), work);
}

static void open_gate(void)
{
    sem_post(&gate);
}

static bool is_done(fh_stream stream)
{
    bool done;
    CHECK_OK(fh_stream_query(stream, &done, &err));
    return done;
}

static bool has_happened(const fh_event *event)
{
    bool done;
    CHECK_OK(fh_event_query(event, &done, &err));
    return done;
}

static void a_worker_makes_a_queued_copy_while_the_host_goes_on(void)
{
    const fh_stream side = new_stream(0);
    char *host = allocate_filled(FH_PINNED, SIZE, 7), *device = allocate_filled(0, 4 * SIZE, 0);
    close_gate(side);
    CHECK_OK(transfer_on(side, FLAT(device, FH_FLOAT32, SIZE), BYTES(host, SIZE), true, &err));
    CHECK(!is_done(side) && is_done(default_stream));
    CHECK(is_filled(device, 4 * SIZE, 0));
    open_gate();
    while (!is_done(side))
        usleep(100);
    CHECK(((float *)device)[0] == 7 && ((float *)device)[SIZE - 1] == 7);
    fh_free(host);
    fh_free(device);
}

static void a_bad_copy_is_refused_before_it_is_queued(void)
{
    char *host = allocate(FH_PINNED, SIZE), *device = allocate(0, SIZE);
    CHECK_FAILS(fh_transfer(BYTES(device, SIZE), BYTES(host, 5), true, &err), FH_ERR_SHAPE, "[5]");
    CHECK(is_done(default_stream));
    fh_free(host);
    fh_free(device);
}

static void pageable_memory_is_copied_on_return(void)
{
    static char host[SIZE];
    char *device = allocate_filled(0, SIZE, 3);
    queue_copy(default_stream, host, device, SIZE);
    CHECK(is_filled(host, SIZE, 3));
    fh_free(device);
}

static void an_event_orders_two_streams(void)
{
    const fh_stream up = new_stream(0), down = new_stream(0);
    char *in = allocate_filled(FH_PINNED, SIZE, 1), *out = allocate_filled(FH_PINNED, SIZE, 2);
    char *device = allocate_filled(0, SIZE, 3);
    fh_event *start = recorded_event(up);
    close_gate(up);
    queue_copy(up, device, in, SIZE);
    wait_for_stream(down, up);
    queue_copy(down, out, device, SIZE);
    fh_event *end = recorded_event(down);

    double ms;
    CHECK(has_happened(start) && !has_happened(end));
    CHECK_FAILS(fh_event_elapsed_ms(start, end, &ms, &err), FH_ERR_ARGUMENT, "synchronize");
    open_gate();
    CHECK_OK(fh_event_synchronize(end, &err));
    CHECK(is_filled(out, SIZE, 1));
    CHECK_OK(fh_event_elapsed_ms(start, end, &ms, &err));
    CHECK(ms > 0);
    fh_event_destroy(start);
    fh_event_destroy(end);
    fh_free(in);
    fh_free(out);
    fh_free(device);
}

static void a_wait_is_for_the_mark_at_that_time(void)
{
    const fh_stream slow = new_stream(0), waiter = new_stream(1);
    fh_event *event;
    CHECK_OK(fh_event_create(&event, &err));
    CHECK_OK(fh_stream_wait_event(waiter, event, &err));
    CHECK(has_happened(event) && is_done(waiter));

    close_gate(slow);
    CHECK_OK(fh_event_record(event, slow, &err));
    CHECK_OK(fh_stream_wait_event(waiter, event, &err));
    CHECK_OK(fh_event_record(event, default_stream, &err));
    CHECK(has_happened(event) && !is_done(waiter));
    fh_event_destroy(event);
    open_gate();
    CHECK_OK(fh_device_synchronize(1, &err));
    CHECK(is_done(slow));
}

static void queued_work_keeps_its_memory(void)
{
    char *in = allocate_filled(FH_PINNED, SIZE, 1), *out = allocate_filled(FH_PINNED, SIZE, 2);
    char *device = allocate(0, SIZE);
    close_gate(default_stream);
    queue_copy(default_stream, device, in, SIZE);
    queue_copy(default_stream, out, device, SIZE);
    fh_free(in);
    fh_free(device);
    CHECK_EQ(stats_of(0).allocated_bytes.current, 0);
    char *other_host = allocate_filled(FH_PINNED, SIZE, 4), *other = allocate_filled(0, SIZE, 5);
    open_gate();
    CHECK_OK(fh_stream_take_turn(default_stream, &err));
    CHECK(is_filled(out, SIZE, 1) && is_filled(other, SIZE, 5));
    fh_free(other_host);
    fh_free(other);
    fh_free(out);
}

static void record_stream_delays_reuse(void)
{
    const fh_stream side = new_stream(0);
    char *used = allocate(0, SIZE);
    CHECK_OK(fh_block_record_stream(fh_block_find(used), side, &err));
    close_gate(side);
    fh_free(used);
    char *meanwhile = allocate(0, SIZE);
    CHECK(meanwhile != used);
    fh_free(meanwhile);
    open_gate();
    CHECK_OK(fh_stream_synchronize(side, &err));
    CHECK(allocate(0, SIZE) == used);
    fh_free(used);
}

static void streams_come_from_a_pool(void)
{
    const fh_stream first = new_stream(1);
    for (int i = 1; i < 32; i++) {
        const fh_stream next = new_stream(1);
        CHECK(next.id != first.id && next.id != 0 && next.device == 1);
    }
    CHECK_EQ(new_stream(1).id, first.id);
    CHECK_FAILS(fh_set_current_stream((fh_stream){0, 33}, &err), FH_ERR_ARGUMENT, "0 to 32");
    CHECK_FAILS(fh_stream_take_turn((fh_stream){2, 0}, &err), FH_ERR_DEVICE, "0 to 1");
}

static void a_forked_child_finds_queued_work_done(void)
{
    char *host = allocate_filled(FH_PINNED, MIB(8), 1), *device = allocate_filled(0, MIB(8), 0);
    for (int i = 0; i < 4; i++)
        queue_copy(default_stream, device, host, MIB(8));
    const pid_t child = fork();
    if (child == 0) {
        CHECK(is_done(default_stream) && is_filled(device, MIB(8), 1));
        CHECK_OK(fh_device_synchronize(0, &err));
        fh_free(allocate(0, SIZE));
        _exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    fh_free(host);
    fh_free(device);
}

int main(void)
{
    clearenv();
    sem_init(&gate, 0, 0);
    RUN(a_worker_makes_a_queued_copy_while_the_host_goes_on);
    RUN(a_bad_copy_is_refused_before_it_is_queued);
    RUN(pageable_memory_is_copied_on_return);
    RUN(an_event_orders_two_streams);
    RUN(a_wait_is_for_the_mark_at_that_time);
    RUN(queued_work_keeps_its_memory);
    RUN(record_stream_delays_reuse);
    RUN(streams_come_from_a_pool);
    RUN(a_forked_child_finds_queued_work_done);
    close_gate(default_stream); /* The process must be able to exit with work still queued. */
}
