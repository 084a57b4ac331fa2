/* How the rest of the runtime informs the sanitizer. Call these only while it is on. */
#ifndef FH_DEVICE_SANITIZER_H
#define FH_DEVICE_SANITIZER_H

#include "device/segment.h"
#include "device/settings.h"

static inline bool fh_is_sanitizing(void)
{
    return fh_get_settings()->sanitize;
}

void fh_sanitize_malloc(fh_piece *piece);
void fh_sanitize_free(fh_piece *piece);

/* A clock has fh_clock_bytes() bytes. */
void fh_sanitize_record(fh_stream stream, uint64_t *clock);
void fh_sanitize_wait(fh_stream stream, const uint64_t *clock);

/* The host has waited. These report what it did too early. */
fh_status fh_sanitize_event_done(const uint64_t *clock, fh_error *err);
fh_status fh_sanitize_stream_done(fh_stream stream, fh_error *err);
fh_status fh_sanitize_device_done(int device, fh_error *err);

/* A copy, and the blocks that its ends lie in. Those are NULL for ordinary host memory. */
typedef struct {
    const fh_view *dst, *src;
    fh_piece *to, *from;
} fh_copy_ends;

typedef fh_status fh_copy_maker(const fh_copy_ends *ends, fh_error *err);

/*
 * Judges a well-formed copy, then makes it. Even a queued one is made at once, and then only counts
 * as unfinished, so that no report depends on timing.
 */
fh_status fh_sanitize_copy(const fh_copy_ends *ends, fh_copy_maker *make, bool is_queued,
                           fh_error *err);

/* Around a fork. */
void fh_sanitizer_lock(void);
void fh_sanitizer_unlock(void);

#endif
