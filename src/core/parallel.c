#include "core/parallel.h"

#include "core/workers.h"

#include <stdatomic.h>

/* A grain is worth a thread, but it takes several to be worth cutting a thread's share again. */
enum { PIECES_PER_SEAT = 8, GRAINS_PER_PIECE = 32 };

static const fh_thread_pool *_Atomic application_pool;
static atomic_int own_thread_count;
static _Thread_local bool serial;

/*
 * Each seat has a run of adjacent pieces, so that repeating a job finds its data in the same
 * core's cache. A thread that has finished its own run helps with the others.
 */
typedef struct {
    fh_range_fn *work;
    void *job;
    int64_t count;
    int seats, pieces;
    atomic_int claimed[FH_MAX_SEATS];
} shared_job;

/* Where the part-th of parts even shares of count begins. */
static int64_t share(int64_t count, int parts, int part)
{
    const int64_t longer = count % parts;
    return count / parts * part + (part < longer ? part : longer);
}

static void work_on_pieces(const shared_job *s, int first, int end)
{
    const bool was_serial = serial;
    serial = true;
    s->work(share(s->count, s->pieces, first), share(s->count, s->pieces, end), s->job);
    serial = was_serial;
}

static void work_from_seat(int seat, void *context)
{
    shared_job *s = context;
    for (int turn = 0; turn < s->seats; turn++, seat = (seat + 1) % s->seats) {
        const int first = (int)share(s->pieces, s->seats, seat);
        const int end = (int)share(s->pieces, s->seats, seat + 1);
        while (first + s->claimed[seat] < end) {
            const int piece = first + s->claimed[seat]++;
            if (piece < end)
                work_on_pieces(s, piece, piece + 1);
        }
    }
}

static void work_from_range(int64_t begin, int64_t end, void *context)
{
    if (begin < end)
        work_from_seat((int)begin, context);
}

/* A pool comes for every seat, so a short job can spare its threads the traffic of claiming. */
static void work_on_own_pieces(int64_t begin, int64_t end, void *context)
{
    work_on_pieces(context, (int)begin, (int)end);
}

static int usable_cpus(void)
{
    fh_cpu_mask cpus;
    return sched_getaffinity(0, sizeof cpus, cpus) == 0 ? CPU_COUNT_S(sizeof cpus, cpus) : 1;
}

static int threads_of(const fh_thread_pool *pool)
{
    if (serial)
        return 1;
    if (!pool && own_thread_count == 0) {
        int unset = 0;
        (void)atomic_compare_exchange_strong(&own_thread_count, &unset, usable_cpus());
    }
    const int threads = pool ? pool->thread_count() : own_thread_count;
    return threads < 1 ? 1 : threads < FH_MAX_SEATS ? threads : FH_MAX_SEATS;
}

static void share_out(int64_t count, int64_t most_pieces, fh_range_fn *work, void *job)
{
    const fh_thread_pool *pool = application_pool;
    const int threads = threads_of(pool);
    if (threads == 1) {
        work(0, count, job);
        return;
    }
    const int seats = most_pieces < threads ? (int)most_pieces : threads;
    const int64_t per_seat = (most_pieces / seats + GRAINS_PER_PIECE - 1) / GRAINS_PER_PIECE;
    const int pieces = seats * (per_seat < PIECES_PER_SEAT ? (int)per_seat : PIECES_PER_SEAT);
    shared_job shared = {work, job, count, seats, pieces, {0}};
    if (pool)
        pool->run(seats, pieces == seats ? work_on_own_pieces : work_from_range, &shared);
    else
        fh_run_with_workers(seats, work_from_seat, &shared);
}

void fh_parallel_for(int64_t count, int64_t grain, fh_range_fn *work, void *job)
{
    if (count > 1 && count / 2 >= grain)
        share_out(count, grain > 1 ? count / grain : count, work, job);
    else if (count > 0)
        work(0, count, job);
}

void fh_parallel_stay_serial(void)
{
    serial = true;
}

void fh_use_thread_pool(const fh_thread_pool *pool)
{
    application_pool = pool;
}

void fh_set_thread_count(int count)
{
    own_thread_count = count > 0 ? count : 0;
}

int fh_thread_count(void)
{
    return threads_of(application_pool);
}
