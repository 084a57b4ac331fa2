/** In-order queues of device work, and events that order them. */
#ifndef FOOTHILL_STREAM_H
#define FOOTHILL_STREAM_H

#include <foothill/status.h>

FH_BEGIN_DECLS

/** Streams live as long as the process. Each device's default stream has id 0. */
typedef struct {
    int32_t device;
    int32_t id;
} fh_stream;

/** Takes the next stream from the device's pool, which repeats after 32, as on a card. */
FH_API FH_NODISCARD fh_status fh_stream_from_pool(int device, fh_stream *stream, fh_error *err);

/** The calling thread's stream on a valid device, at first the default one. */
FH_API fh_stream fh_current_stream(int device);

/** Changes the calling thread's stream on stream.device. Its current device stays. */
FH_API FH_NODISCARD fh_status fh_set_current_stream(fh_stream stream, fh_error *err);

/** Sets done if nothing is queued. Seeing that counts as synchronising. */
FH_API FH_NODISCARD fh_status fh_stream_query(fh_stream stream, bool *done, fh_error *err);

/** Makes the host wait for the stream. Can return FH_ERR_RACE. */
FH_API FH_NODISCARD fh_status fh_stream_synchronize(fh_stream stream, fh_error *err);

/**
 * Waits until the calling thread may run an operator as the stream's next work.
 *
 * A card would only queue the operator, so to the sanitizer the host has not synchronised.
 */
FH_API FH_NODISCARD fh_status fh_stream_take_turn(fh_stream stream, fh_error *err);

typedef struct fh_event fh_event;

/** The caller owns the event, and may destroy it while queued work still waits for it. */
FH_API FH_NODISCARD fh_status fh_event_create(fh_event **event, fh_error *err);
FH_API void fh_event_destroy(fh_event *event);

/** Marks the point after the stream's work so far, replacing any earlier mark. */
FH_API FH_NODISCARD fh_status fh_event_record(fh_event *event, fh_stream stream, fh_error *err);

/** Holds the stream's later work until the event's present mark, if any. Returns at once. */
FH_API FH_NODISCARD fh_status fh_stream_wait_event(fh_stream stream, const fh_event *event,
                                                   fh_error *err);

/** Sets done if the mark has been reached or there is none. Seeing that counts as synchronising. */
FH_API FH_NODISCARD fh_status fh_event_query(const fh_event *event, bool *done, fh_error *err);

/** Makes the host wait for the mark. Can return FH_ERR_RACE. */
FH_API FH_NODISCARD fh_status fh_event_synchronize(const fh_event *event, fh_error *err);

/** Milliseconds of host time between two marks. FH_ERR_ARGUMENT unless both have been reached. */
FH_API FH_NODISCARD fh_status fh_event_elapsed_ms(const fh_event *start, const fh_event *end,
                                                  double *ms, fh_error *err);

FH_END_DECLS

#endif
