/* The library's own threads. */
#include "check.h"

#include "core/workers.h"

#include <stdatomic.h>
#include <unistd.h>

static int usable_cpus(void)
{
    fh_cpu_mask cpus;
    CHECK_EQ(sched_getaffinity(0, sizeof cpus, cpus), 0);
    return CPU_COUNT_S(sizeof cpus, cpus);
}

static void count_the_workers_cpus(int seat, void *job)
{
    atomic_int *count = job;
    if (seat == 1)
        *count = usable_cpus();
    while (*count == 0)
        (void)sched_yield();
}

static void a_woken_worker_leaves_the_caller_its_cpu(void)
{
    const int cpus = usable_cpus(), expected = cpus > 1 ? cpus - 1 : 1;
    atomic_int count = 0;
    /* It may take a busy machine a while to put the worker to sleep. */
    for (int attempt = 0; attempt < 1000 && count != expected; attempt++) {
        (void)usleep(2000);
        count = 0;
        fh_run_with_workers(2, count_the_workers_cpus, &count);
    }
    CHECK_EQ(count, expected);
    CHECK_EQ(usable_cpus(), cpus);
}

int main(void)
{
    RUN(a_woken_worker_leaves_the_caller_its_cpu);
    return 0;
}
