#include "core/workers.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* About what waking a thread costs: jobs in a row find it awake, and no other pool starves. */
enum { SPIN_NANOSECONDS = 50000 };

/* A word that threads can sleep on. */
typedef struct {
    atomic_uint value;
    atomic_uint sleepers;
} beacon;

/* The door's value is this bit, while workers may still join, plus how many are inside. */
enum { DOOR_OPEN = 1 << 30 };

static struct {
    _Alignas(64) beacon jobs_posted;
    _Alignas(64) beacon door;
    int seats;
    fh_seat_fn *work;
    void *job;
    _Alignas(64) atomic_bool taken; /* its holder posts the job and starts workers */
    int started;
    pthread_t threads[FH_MAX_SEATS];
    int avoided_cpu; /* or -1 */
    atomic_int seated;
} pool;

static int64_t nanoseconds(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Returns the new value. */
static unsigned await_change(beacon *b, unsigned old)
{
    const int64_t deadline = nanoseconds() + SPIN_NANOSECONDS;
    unsigned value;
    while ((value = atomic_load(&b->value)) == old) {
        if (nanoseconds() < deadline) {
            relax();
            continue;
        }
        b->sleepers++;
        (void)syscall(SYS_futex, &b->value, FUTEX_WAIT_PRIVATE, old, NULL, NULL, 0);
        b->sleepers--;
    }
    return value;
}

static void wake_sleepers(beacon *b)
{
    if (b->sleepers > 0)
        (void)syscall(SYS_futex, &b->value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static bool enter(void)
{
    unsigned door = pool.door.value;
    while (door & DOOR_OPEN) {
        if (atomic_compare_exchange_weak(&pool.door.value, &door, door + 1))
            return true;
    }
    return false;
}

static void *serve(void *unused)
{
    const int seat = ++pool.seated;
    (void)pthread_setname_np(pthread_self(), "foothill");
    for (unsigned seen = pool.jobs_posted.value;; seen = await_change(&pool.jobs_posted, seen)) {
        if (!enter())
            continue;
        if (seat < pool.seats)
            pool.work(seat, pool.job);
        if (--pool.door.value == 0)
            wake_sleepers(&pool.door);
    }
    return unused;
}

/* Workers leave the application's signals to its own threads, but not the faults they cause. */
static void start_workers(int count)
{
    sigset_t blocked, before;
    (void)sigfillset(&blocked);
    (void)sigdelset(&blocked, SIGSEGV);
    (void)sigdelset(&blocked, SIGBUS);
    (void)pthread_sigmask(SIG_SETMASK, &blocked, &before);
    for (; pool.started < count; pool.started++) {
        if (pthread_create(&pool.threads[pool.started], NULL, serve, NULL) != 0)
            break;
        (void)pthread_detach(pool.threads[pool.started]);
    }
    pool.avoided_cpu = -1;
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Linux may wake a worker on its caller's CPU, and take milliseconds to move it to an idle one. */
static void keep_workers_off_this_cpu(void)
{
    fh_cpu_mask cpus;
    const int cpu = sched_getcpu();
    if (cpu == pool.avoided_cpu || sched_getaffinity(0, sizeof cpus, cpus) != 0)
        return;
    pool.avoided_cpu = cpu;
    CPU_CLR_S((size_t)cpu, sizeof cpus, cpus);
    for (int i = 0; i < pool.started; i++) /* It refuses an empty mask, which is as well. */
        (void)pthread_setaffinity_np(pool.threads[i], sizeof cpus, cpus);
}

/* A child of fork has none of the threads. */
static void forget_workers(void)
{
    pool.jobs_posted.sleepers = pool.door.sleepers = pool.door.value = 0;
    pool.seated = pool.started = 0;
    pool.taken = false;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    (void)pthread_atfork(NULL, NULL, forget_workers);
}

void fh_run_with_workers(int seats, fh_seat_fn *work, void *job)
{
    if (atomic_exchange(&pool.taken, true)) {
        work(0, job);
        return;
    }
    if (pool.jobs_posted.sleepers > 0)
        keep_workers_off_this_cpu();
    pool.seats = seats;
    pool.work = work;
    pool.job = job;
    pool.door.value = DOOR_OPEN;
    pool.jobs_posted.value++;
    wake_sleepers(&pool.jobs_posted);
    if (pool.started < seats - 1)
        start_workers(seats - 1);

    work(0, job);

    unsigned inside = atomic_fetch_sub(&pool.door.value, DOOR_OPEN) - DOOR_OPEN;
    while (inside > 0)
        inside = await_change(&pool.door, inside);
    pool.taken = false;
}
