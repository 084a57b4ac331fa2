#include "core/error.h"
#include "device/queue.h"
#include "device/sanitizer.h"

static _Thread_local int8_t current_ids[FH_MAX_DEVICES];

fh_status fh_check_stream(fh_stream stream, fh_error *err)
{
    FH_TRY(fh_device_check(stream.device, err));
    if (stream.id >= 0 && stream.id < FH_STREAMS_PER_DEVICE)
        return FH_OK;
    return FH_FAIL(err, FH_ERR_ARGUMENT, "invalid stream id %d: valid ids are 0 to %d", stream.id,
                   FH_POOL_STREAMS);
}

fh_status fh_stream_from_pool(int device, fh_stream *stream, fh_error *err)
{
    static atomic_uint taken[FH_MAX_DEVICES];
    FH_TRY(fh_require_device(device, err));
    if (!stream)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "stream is NULL");
    const unsigned turn = atomic_fetch_add(&taken[device], 1);
    *stream = (fh_stream){device, (int32_t)(1 + turn % FH_POOL_STREAMS)};
    return FH_OK;
}

fh_stream fh_current_stream(int device)
{
    return (fh_stream){device, device >= 0 && device < FH_MAX_DEVICES ? current_ids[device] : 0};
}

fh_status fh_set_current_stream(fh_stream stream, fh_error *err)
{
    FH_TRY(fh_require_stream(stream, err));
    current_ids[stream.device] = (int8_t)stream.id;
    return FH_OK;
}

fh_status fh_stream_take_turn(fh_stream stream, fh_error *err)
{
    FH_TRY(fh_require_stream(stream, err));
    fh_queue *queue = fh_queue_of(stream);
    fh_queue_drain(queue);
    return fh_queue_take_failure(queue, err);
}

fh_status fh_stream_synchronize(fh_stream stream, fh_error *err)
{
    FH_TRY(fh_stream_take_turn(stream, err));
    return fh_is_sanitizing() ? fh_sanitize_stream_done(stream, err) : FH_OK;
}

fh_status fh_stream_query(fh_stream stream, bool *done, fh_error *err)
{
    FH_TRY(fh_require_stream(stream, err));
    if (!done)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "done is NULL");
    *done = fh_queue_is_idle(fh_queue_of(stream));
    return *done ? fh_stream_synchronize(stream, err) : FH_OK;
}
