#include "core/error.h"
#include "device/order.h"
#include "device/queue.h"
#include "device/sanitizer.h"

#include <stdlib.h>
#include <time.h>

/* A point in a stream's work. It is shared by the event and the work that refers to it. */
typedef struct {
    atomic_int holders;
    fh_queue *queue;
    uint64_t count; /* reached when the queue has finished this much */
    struct timespec time;
    uint64_t clock[]; /* the sanitizer's, if it is on */
} stream_mark;

struct fh_event {
    stream_mark *mark; /* NULL until it is recorded */
};

typedef struct {
    fh_work work;
    stream_mark *mark;
} mark_work;

/* Guards every event's mark, so that one thread may record an event while another waits for it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void fh_events_lock(void)
{
    pthread_mutex_lock(&lock);
}

void fh_events_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static stream_mark *hold_mark(const fh_event *event)
{
    fh_events_lock();
    stream_mark *mark = event->mark;
    if (mark)
        atomic_fetch_add(&mark->holders, 1);
    fh_events_unlock();
    return mark;
}

static void drop_mark(stream_mark *mark)
{
    if (mark && atomic_fetch_sub(&mark->holders, 1) == 1)
        free(mark);
}

static bool is_reached(const stream_mark *mark)
{
    return fh_queue_has_reached(mark->queue, mark->count);
}

static fh_status run_stamp(fh_work *work)
{
    stream_mark *mark = ((mark_work *)work)->mark;
    clock_gettime(CLOCK_MONOTONIC, &mark->time);
    drop_mark(mark);
    return FH_OK;
}

static fh_status run_wait(fh_work *work)
{
    stream_mark *mark = ((mark_work *)work)->mark;
    fh_queue_wait(mark->queue, mark->count);
    drop_mark(mark);
    return FH_OK;
}

/* Returns the count at which the work has run, or 0 if there is no memory for it. */
static uint64_t submit(fh_queue *queue, fh_status (*run)(fh_work *), stream_mark *mark)
{
    mark_work *work = malloc(sizeof *work);
    if (!work)
        return 0;
    *work = (mark_work){{.run = run}, mark};
    atomic_fetch_add(&mark->holders, 1);
    return fh_queue_submit(queue, &work->work);
}

static fh_status no_memory(fh_error *err)
{
    return FH_FAIL(err, FH_ERR_NO_MEMORY, "the host refused memory for an event");
}

static fh_status require_event(const void *event, fh_error *err)
{
    return event ? FH_OK : FH_FAIL(err, FH_ERR_ARGUMENT, "event is NULL");
}

fh_status fh_event_create(fh_event **event, fh_error *err)
{
    FH_TRY(require_event((const void *)event, err));
    *event = calloc(1, sizeof **event);
    return *event ? FH_OK : no_memory(err);
}

void fh_event_destroy(fh_event *event)
{
    if (event)
        drop_mark(event->mark);
    free(event);
}

fh_status fh_event_record(fh_event *event, fh_stream stream, fh_error *err)
{
    FH_TRY(require_event(event, err));
    FH_TRY(fh_require_stream(stream, err));
    stream_mark *mark = calloc(1, sizeof *mark + (fh_is_sanitizing() ? fh_clock_bytes() : 0));
    if (!mark)
        return no_memory(err);
    atomic_init(&mark->holders, 1);
    if (fh_is_sanitizing())
        fh_sanitize_record(stream, mark->clock);
    mark->queue = fh_queue_of(stream);
    if (fh_queue_is_idle(mark->queue)) {
        clock_gettime(CLOCK_MONOTONIC, &mark->time);
    } else {
        mark->count = submit(mark->queue, run_stamp, mark);
        if (!mark->count)
            return free(mark), no_memory(err);
    }

    fh_events_lock();
    stream_mark *earlier = event->mark;
    event->mark = mark;
    fh_events_unlock();
    drop_mark(earlier);
    return FH_OK;
}

fh_status fh_stream_wait_event(fh_stream stream, const fh_event *event, fh_error *err)
{
    FH_TRY(require_event(event, err));
    FH_TRY(fh_require_stream(stream, err));
    stream_mark *mark = hold_mark(event);
    if (!mark)
        return FH_OK;
    if (fh_is_sanitizing())
        fh_sanitize_wait(stream, mark->clock);
    fh_queue *queue = fh_queue_of(stream);
    const bool waits = mark->queue == queue || is_reached(mark) || submit(queue, run_wait, mark);
    drop_mark(mark);
    return waits ? FH_OK : no_memory(err);
}

/* Drops the mark, which the host has seen reached. */
static fh_status finish_waiting(stream_mark *mark, fh_error *err)
{
    fh_status status = fh_queue_take_failure(mark->queue, err);
    if (status == FH_OK && fh_is_sanitizing())
        status = fh_sanitize_event_done(mark->clock, err);
    drop_mark(mark);
    return status;
}

fh_status fh_event_query(const fh_event *event, bool *done, fh_error *err)
{
    FH_TRY(require_event(event, err));
    if (!done)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "done is NULL");
    stream_mark *mark = hold_mark(event);
    *done = !mark || is_reached(mark);
    if (mark && *done)
        return finish_waiting(mark, err);
    drop_mark(mark);
    return FH_OK;
}

fh_status fh_event_synchronize(const fh_event *event, fh_error *err)
{
    FH_TRY(require_event(event, err));
    stream_mark *mark = hold_mark(event);
    if (!mark)
        return FH_OK;
    fh_queue_wait(mark->queue, mark->count);
    return finish_waiting(mark, err);
}

static fh_status read_time(const fh_event *event, struct timespec *time, fh_error *err)
{
    FH_TRY(require_event(event, err));
    stream_mark *mark = hold_mark(event);
    if (!mark)
        return FH_FAIL(err, FH_ERR_ARGUMENT,
                       "both events must be recorded to give an elapsed time");
    const bool reached = is_reached(mark);
    if (reached)
        *time = mark->time;
    drop_mark(mark);
    if (!reached)
        return FH_FAIL(err, FH_ERR_ARGUMENT,
                       "both events must be complete to give an elapsed time: synchronize first");
    return FH_OK;
}

fh_status fh_event_elapsed_ms(const fh_event *start, const fh_event *end, double *ms, fh_error *err)
{
    if (!ms)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "ms is NULL");
    struct timespec from, to;
    FH_TRY(read_time(start, &from, err));
    FH_TRY(read_time(end, &to, err));
    *ms = (double)(to.tv_sec - from.tv_sec) * 1e3 + (double)(to.tv_nsec - from.tv_nsec) / 1e6;
    return FH_OK;
}
