/* The work behind a stream, and the thread that does it. */
#ifndef FH_DEVICE_QUEUE_H
#define FH_DEVICE_QUEUE_H

#include "core/error.h"
#include "device/settings.h"

#include <foothill/stream.h>

#include <pthread.h>

enum { FH_POOL_STREAMS = 32, FH_STREAMS_PER_DEVICE = 1 + FH_POOL_STREAMS };

/* The start of a larger struct from malloc. The queue frees it once it has run. */
typedef struct fh_work {
    fh_status (*run)(struct fh_work *work);
    struct fh_work *next;
} fh_work;

typedef struct {
    _Atomic uint64_t submitted; /* how many pieces of work, ever */
    _Atomic uint64_t finished;
    _Atomic fh_status failure; /* of work that has run, until somebody is told */
    fh_work *first, *last;
    bool is_running;
    bool has_worker;
    pthread_cond_t has_work;
} fh_queue;

extern fh_queue fh_queues[FH_MAX_DEVICES][FH_STREAMS_PER_DEVICE];

fh_status fh_check_stream(fh_stream stream, fh_error *err);

static inline fh_status fh_require_stream(fh_stream stream, fh_error *err)
{
    const bool is_valid =
        fh_is_in_use(stream.device) && stream.id >= 0 && stream.id < FH_STREAMS_PER_DEVICE;
    return is_valid ? FH_OK : fh_check_stream(stream, err);
}

static inline fh_queue *fh_queue_of(fh_stream stream)
{
    return &fh_queues[stream.device][stream.id];
}

/* True once the first count pieces of work have run. */
static inline bool fh_queue_has_reached(fh_queue *queue, uint64_t count)
{
    return atomic_load_explicit(&queue->finished, memory_order_acquire) >= count;
}

static inline bool fh_queue_is_idle(fh_queue *queue)
{
    return fh_queue_has_reached(queue,
                                atomic_load_explicit(&queue->submitted, memory_order_relaxed));
}

/*
 * Takes the work, and returns the count at which it has run.
 *
 * If the host refuses a thread, the caller does the work.
 */
uint64_t fh_queue_submit(fh_queue *queue, fh_work *work);

void fh_queue_wait(fh_queue *queue, uint64_t count);

/* Waits for what is queued now. */
static inline void fh_queue_drain(fh_queue *queue)
{
    if (!fh_queue_is_idle(queue))
        fh_queue_wait(queue, atomic_load(&queue->submitted));
}

void fh_queues_drain(void);

/* Reports, once, that queued work failed. It was checked, so only memory can have been lacking. */
static inline fh_status fh_queue_take_failure(fh_queue *queue, fh_error *err)
{
    if (atomic_load_explicit(&queue->failure, memory_order_relaxed) == FH_OK)
        return FH_OK;
    return FH_FAIL(
        err, atomic_exchange(&queue->failure, FH_OK),
        "NPU out of memory. The host refused a temporary for a queued copy, which was not made.");
}

/* Around a fork. While paused, every queue is empty and locked. */
void fh_queues_pause(void);
void fh_queues_resume(void);
void fh_queues_forget_threads(void);
void fh_events_lock(void);
void fh_events_unlock(void);

#endif
