/* Vector clocks that say which accesses come before which. The sanitizer's lock guards them. */
#ifndef FH_DEVICE_ORDER_H
#define FH_DEVICE_ORDER_H

#include <foothill/stream.h>

/* A stream's work is cut into epochs wherever something could wait for it. */
typedef struct {
    fh_stream stream;
    uint64_t epoch;
} fh_moment;

/* A clock holds, for each stream, the last of its epochs that is known to be over. */
size_t fh_clock_bytes(void);

/* The moment of the stream's next work. */
fh_moment fh_moment_now(fh_stream stream);

/* Ends the stream's epoch, and returns its clock, which changes with its next work. */
const uint64_t *fh_end_epoch(fh_stream stream);

void fh_stream_learns(fh_stream stream, const uint64_t *clock);

/* Threads order themselves in ways that we cannot see, so what one learns counts for all. */
void fh_host_learns(const uint64_t *clock);

bool fh_precedes_host(fh_moment moment);

/* Whether moment comes before the stream's next work. */
bool fh_precedes(fh_moment moment, fh_stream stream);

static inline bool fh_same_stream(fh_stream a, fh_stream b)
{
    return a.device == b.device && a.id == b.id;
}

#endif
