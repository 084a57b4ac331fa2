/* What the tests of the device runtime share. */
#ifndef FH_TESTS_DEVICE_CHECK_H
#define FH_TESTS_DEVICE_CHECK_H

#include "check.h"

#define MIB(count) ((int64_t)(count) << 20)

/* A view of count adjacent elements, valid until the end of the enclosing block. */
#define FLAT(pointer, type, count) (&(fh_view){(pointer), (type), 1, (int64_t[]){(count)}, NULL, 0})
#define BYTES(pointer, count) FLAT(pointer, FH_UINT8, count)

static const fh_stream default_stream = {0, 0};

static inline char *allocate(int device, int64_t bytes)
{
    void *data;
    CHECK_OK(fh_malloc(device, (size_t)bytes, &data, &err));
    return data;
}

static inline char *allocate_filled(int device, int64_t bytes, int value)
{
    char *data = allocate(device, bytes);
    memset(data, value, (size_t)bytes);
    return data;
}

static inline bool is_filled(const char *data, int64_t bytes, int value)
{
    return data[0] == (char)value && memcmp(data, data + 1, (size_t)bytes - 1) == 0;
}

static inline fh_memory_stats stats_of(int device)
{
    fh_memory_stats stats;
    CHECK_OK(fh_memory_get_stats(device, &stats, &err));
    return stats;
}

static inline fh_stream new_stream(int device)
{
    fh_stream stream;
    CHECK_OK(fh_stream_from_pool(device, &stream, &err));
    return stream;
}

static inline fh_event *recorded_event(fh_stream stream)
{
    fh_event *event;
    CHECK_OK(fh_event_create(&event, &err));
    CHECK_OK(fh_event_record(event, stream, &err));
    return event;
}

static inline void wait_for_stream(fh_stream waiter, fh_stream awaited)
{
    fh_event *event = recorded_event(awaited);
    CHECK_OK(fh_stream_wait_event(waiter, event, &err));
    fh_event_destroy(event);
}

static inline fh_status transfer_on(fh_stream stream, const fh_view *dst, const fh_view *src,
                                    bool non_blocking, fh_error *err)
{
    const fh_stream outer = fh_current_stream(stream.device);
    if (fh_set_current_stream(stream, err) != FH_OK)
        return FH_ERR_ARGUMENT;
    const fh_status status = fh_transfer(dst, src, non_blocking, err);
    return fh_set_current_stream(outer, err) == FH_OK ? status : FH_ERR_ARGUMENT;
}

static inline void queue_copy(fh_stream stream, char *dst, char *src, int64_t bytes)
{
    CHECK_OK(transfer_on(stream, BYTES(dst, bytes), BYTES(src, bytes), true, &err));
}

#endif
