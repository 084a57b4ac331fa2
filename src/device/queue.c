#include "device/queue.h"

#include "core/parallel.h"

#include <stdlib.h>

fh_queue fh_queues[FH_MAX_DEVICES][FH_STREAMS_PER_DEVICE];

/* One lock serves all queues: it is held for a few stores, and idle streams never take it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static uint64_t unfinished; /* in all queues */
static int pauses;

static bool can_start(const fh_queue *queue)
{
    return queue->first && !queue->is_running;
}

/* Lets go of the lock while the work runs. */
static void run_first(fh_queue *queue)
{
    fh_work *work = queue->first;
    queue->first = work->next;
    queue->is_running = true;
    pthread_mutex_unlock(&lock);

    const fh_status status = work->run(work);
    free(work);
    if (status != FH_OK)
        atomic_store(&queue->failure, status);

    pthread_mutex_lock(&lock);
    queue->is_running = false;
    unfinished--;
    atomic_fetch_add(&queue->finished, 1);
    pthread_cond_broadcast(&progress);
}

static void *serve(void *argument)
{
    fh_queue *queue = argument;
    fh_parallel_stay_serial();
    pthread_mutex_lock(&lock);
    for (;;) {
        if (can_start(queue))
            run_first(queue);
        else
            pthread_cond_wait(&queue->has_work, &lock);
    }
    return NULL;
}

static void start_worker(fh_queue *queue)
{
    pthread_t thread;
    pthread_cond_init(&queue->has_work, NULL);
    queue->has_worker = pthread_create(&thread, NULL, serve, queue) == 0;
    if (queue->has_worker) {
        pthread_setname_np(thread, "foothill-stream");
        pthread_detach(thread);
    }
}

/* A thread that would only wait does the work itself: it is awake, and may use the thread pool. */
static void work_until(fh_queue *queue, uint64_t count)
{
    while (!fh_queue_has_reached(queue, count)) {
        if (can_start(queue))
            run_first(queue);
        else
            pthread_cond_wait(&progress, &lock);
    }
    if (queue->has_worker && can_start(queue))
        pthread_cond_signal(&queue->has_work);
}

uint64_t fh_queue_submit(fh_queue *queue, fh_work *work)
{
    pthread_mutex_lock(&lock);
    while (pauses)
        pthread_cond_wait(&progress, &lock);
    work->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = work;
    queue->last = work;
    unfinished++;
    const uint64_t count = atomic_fetch_add(&queue->submitted, 1) + 1;

    if (!queue->has_worker)
        start_worker(queue);
    if (queue->has_worker)
        pthread_cond_signal(&queue->has_work);
    else
        work_until(queue, count);
    pthread_mutex_unlock(&lock);
    return count;
}

void fh_queue_wait(fh_queue *queue, uint64_t count)
{
    if (fh_queue_has_reached(queue, count))
        return;
    pthread_mutex_lock(&lock);
    work_until(queue, count);
    pthread_mutex_unlock(&lock);
}

void fh_queues_drain(void)
{
    for (int device = 0; device < fh_devices_in_use; device++) {
        for (int id = 0; id < FH_STREAMS_PER_DEVICE; id++)
            fh_queue_drain(&fh_queues[device][id]);
    }
}

void fh_queues_pause(void)
{
    pthread_mutex_lock(&lock);
    pauses++;
    while (unfinished)
        pthread_cond_wait(&progress, &lock);
}

void fh_queues_resume(void)
{
    pauses--;
    pthread_cond_broadcast(&progress);
    pthread_mutex_unlock(&lock);
}

void fh_queues_forget_threads(void)
{
    pauses = 1;
    pthread_cond_init(&progress, NULL);
    for (int device = 0; device < FH_MAX_DEVICES; device++) {
        for (int id = 0; id < FH_STREAMS_PER_DEVICE; id++) {
            if (fh_queues[device][id].has_worker)
                fh_queues[device][id].has_worker = false;
        }
    }
}
