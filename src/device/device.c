#include "core/error.h"
#include "device/memory.h"
#include "device/queue.h"
#include "device/sanitizer.h"

#include <pthread.h>

atomic_int fh_devices_in_use;
static _Thread_local int current_device;

fh_status fh_device_init(fh_error *err)
{
    const fh_settings *settings = fh_get_settings();
    if (settings->status != FH_OK)
        return FH_FAIL(err, settings->status, "%s", settings->error.message);
    return FH_OK;
}

int fh_device_count(void)
{
    const int count = atomic_load(&fh_devices_in_use);
    return count ? count : fh_count_visible(fh_get_settings()->present_devices);
}

bool fh_device_is_initialized(void)
{
    return fh_is_in_use(0);
}

fh_status fh_device_check(int device, fh_error *err)
{
    if (fh_is_in_use(device))
        return FH_OK;
    FH_TRY(fh_device_init(err));
    const int count = fh_device_count();
    if (device >= 0 && device < count) {
        atomic_store(&fh_devices_in_use, count);
        return FH_OK;
    }
    if (count == 0)
        return FH_FAIL(err, FH_ERR_DEVICE,
                       "there is no NPU: FOOTHILL_DEVICES is 0, or ASCEND_RT_VISIBLE_DEVICES "
                       "selects none");
    return FH_FAIL(err, FH_ERR_DEVICE,
                   "invalid NPU device index %d: valid indices are 0 to %d (FOOTHILL_DEVICES sets "
                   "how many devices there are, and ASCEND_RT_VISIBLE_DEVICES selects among them)",
                   device, count - 1);
}

int fh_current_device(void)
{
    return current_device;
}

fh_status fh_set_current_device(int device, fh_error *err)
{
    FH_TRY(fh_require_device(device, err));
    current_device = device;
    return FH_OK;
}

fh_status fh_device_synchronize(int device, fh_error *err)
{
    FH_TRY(fh_require_device(device, err));
    for (int id = 0; id < FH_STREAMS_PER_DEVICE; id++)
        FH_TRY(fh_stream_take_turn((fh_stream){device, id}, err));
    return fh_is_sanitizing() ? fh_sanitize_device_done(device, err) : FH_OK;
}

/* A child inherits no held lock and no unfinished work. Workers need the pools, so go first. */
static void before_fork(void)
{
    fh_queues_pause();
    fh_sanitizer_lock();
    fh_pools_lock();
    fh_events_lock();
}

static void after_fork_in_parent(void)
{
    fh_events_unlock();
    fh_pools_unlock();
    fh_sanitizer_unlock();
    fh_queues_resume();
}

static void after_fork_in_child(void)
{
    fh_queues_forget_threads();
    after_fork_in_parent();
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
