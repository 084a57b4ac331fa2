#include "device/order.h"

#include "device/queue.h"

enum { MAX_STREAMS = FH_MAX_DEVICES * FH_STREAMS_PER_DEVICE };

static uint64_t stream_clocks[MAX_STREAMS][MAX_STREAMS];
static uint64_t host_clock[MAX_STREAMS];

static int index_of(fh_stream stream)
{
    return stream.device * FH_STREAMS_PER_DEVICE + stream.id;
}

static int stream_count(void)
{
    return fh_devices_in_use * FH_STREAMS_PER_DEVICE;
}

size_t fh_clock_bytes(void)
{
    return (size_t)stream_count() * sizeof(uint64_t);
}

fh_moment fh_moment_now(fh_stream stream)
{
    const int index = index_of(stream);
    return (fh_moment){stream, stream_clocks[index][index] + 1};
}

const uint64_t *fh_end_epoch(fh_stream stream)
{
    const int index = index_of(stream);
    stream_clocks[index][index]++;
    return stream_clocks[index];
}

static void join(uint64_t *into, const uint64_t *clock)
{
    for (int i = stream_count(); i-- > 0;)
        into[i] = clock[i] > into[i] ? clock[i] : into[i];
}

void fh_stream_learns(fh_stream stream, const uint64_t *clock)
{
    join(stream_clocks[index_of(stream)], clock);
}

void fh_host_learns(const uint64_t *clock)
{
    join(host_clock, clock);
}

bool fh_precedes_host(fh_moment moment)
{
    return host_clock[index_of(moment.stream)] >= moment.epoch;
}

bool fh_precedes(fh_moment moment, fh_stream stream)
{
    return fh_same_stream(moment.stream, stream) || fh_precedes_host(moment) ||
           stream_clocks[index_of(stream)][index_of(moment.stream)] >= moment.epoch;
}
