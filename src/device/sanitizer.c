#include "device/sanitizer.h"

#include "core/error.h"
#include "device/fault.h"
#include "device/history.h"
#include "device/queue.h"
#include "device/watch.h"

#include <string.h>

/* The locator is never called under the lock: it may need Python's, whose holder may want ours. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static fh_source_line (*_Atomic locator)(void);

void fh_sanitizer_lock(void)
{
    pthread_mutex_lock(&lock);
}

void fh_sanitizer_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static fh_status unlock_with(fh_status status)
{
    fh_sanitizer_unlock();
    return status;
}

bool fh_sanitizer_enabled(void)
{
    return fh_is_sanitizing();
}

void fh_sanitizer_set_locator(fh_source_line (*locate)(void))
{
    atomic_store(&locator, locate);
}

static fh_source_line calling_line(void)
{
    fh_source_line (*locate)(void) = atomic_load(&locator);
    return locate ? locate() : (fh_source_line){NULL, 0};
}

void fh_sanitize_malloc(fh_piece *piece)
{
    fh_sanitizer_lock();
    fh_history_begin(piece);
    fh_sanitizer_unlock();
}

void fh_sanitize_free(fh_piece *piece)
{
    fh_sanitizer_lock();
    if (fh_is_pinned(piece))
        fh_watch_end_block(&piece->block);
    fh_history_end(piece);
    fh_sanitizer_unlock();
}

void fh_sanitize_record(fh_stream stream, uint64_t *clock)
{
    fh_sanitizer_lock();
    memcpy(clock, fh_end_epoch(stream), fh_clock_bytes());
    fh_sanitizer_unlock();
}

void fh_sanitize_wait(fh_stream stream, const uint64_t *clock)
{
    fh_sanitizer_lock();
    fh_stream_learns(stream, clock);
    fh_sanitizer_unlock();
}

fh_status fh_sanitize_event_done(const uint64_t *clock, fh_error *err)
{
    fh_sanitizer_lock();
    fh_host_learns(clock);
    return unlock_with(fh_watch_settle(err));
}

fh_status fh_sanitize_stream_done(fh_stream stream, fh_error *err)
{
    fh_sanitizer_lock();
    fh_host_learns(fh_end_epoch(stream));
    return unlock_with(fh_watch_settle(err));
}

fh_status fh_sanitize_device_done(int device, fh_error *err)
{
    fh_sanitizer_lock();
    for (int id = 0; id < FH_STREAMS_PER_DEVICE; id++)
        fh_host_learns(fh_end_epoch((fh_stream){device, id}));
    return unlock_with(fh_watch_settle(err));
}

static fh_status check_and_add(fh_piece *piece, const fh_access *access, fh_error *err)
{
    FH_TRY(fh_history_check(piece, access, err));
    return fh_history_add(piece, access, err);
}

fh_status fh_sanitizer_access(fh_stream stream, const char *name, const fh_view *view, bool writes,
                              fh_error *err)
{
    if (!fh_is_sanitizing())
        return FH_OK;
    FH_TRY(fh_require_stream(stream, err));
    int64_t count;
    FH_TRY(fh_view_count(view, &count, err));
    fh_piece *piece = count ? fh_piece_find(view->data) : NULL;
    if (!piece)
        return FH_OK;
    fh_access access = {
        .writes = writes, .name = name ? name : "an operator", .source = calling_line()};
    fh_footprint_of(&access.bytes, view);
    fh_sanitizer_lock();
    access.moment = fh_moment_now(stream);
    return unlock_with(check_and_add(piece, &access, err));
}

static bool resolve_fault(void *address)
{
    if (!fh_is_pinned(fh_piece_find(address)))
        return false;
    const fh_source_line source = calling_line();
    fh_sanitizer_lock();
    fh_watch_faulted(address, source);
    fh_sanitizer_unlock();
    return true;
}

/* A copy between devices waits for both of their streams, and both wait for it. */
static void meet(fh_stream a, fh_stream b)
{
    if (fh_same_stream(a, b))
        return;
    fh_stream_learns(a, fh_end_epoch(b));
    fh_stream_learns(b, fh_end_epoch(a));
}

typedef struct {
    const fh_copy_ends *ends;
    fh_access read, write;
} judged_copy;

/* Both ends are checked before either is added, so a refused copy leaves no trace. */
static fh_status add_ends(const judged_copy *copy, fh_error *err)
{
    fh_piece *to = copy->ends->to, *from = copy->ends->from;
    if (from)
        FH_TRY(fh_history_check(from, &copy->read, err));
    if (to)
        FH_TRY(check_and_add(to, &copy->write, err));
    return from ? fh_history_add(from, &copy->read, err) : FH_OK;
}

static fh_status judge(judged_copy *copy, fh_error *err)
{
    const fh_piece *to = copy->ends->to, *from = copy->ends->from;
    const fh_stream stream = fh_current_stream((fh_is_on_device(from) ? from : to)->block.device);
    const fh_stream peer = fh_is_on_device(to) ? fh_current_stream(to->block.device) : stream;
    const char *name = !fh_is_on_device(from) ? "an upload"
                       : fh_is_on_device(to)  ? "a copy"
                                              : "a download";
    copy->read = (fh_access){.name = name, .source = calling_line()};
    copy->write = (fh_access){.writes = true, .name = name, .source = copy->read.source};
    fh_footprint_of(&copy->read.bytes, copy->ends->src);
    fh_footprint_of(&copy->write.bytes, copy->ends->dst);

    fh_sanitizer_lock();
    meet(stream, peer);
    copy->read.moment = copy->write.moment = fh_moment_now(stream);
    const fh_status status = add_ends(copy, err);
    meet(stream, peer);
    return unlock_with(status);
}

static fh_status make_with_pinned(const judged_copy *copy, fh_copy_maker *make, bool is_queued,
                                  fh_error *err)
{
    const bool is_upload = fh_is_pinned(copy->ends->from);
    fh_piece *pinned = is_upload ? copy->ends->from : copy->ends->to;
    const fh_access *access = is_upload ? &copy->read : &copy->write;
    fh_sanitizer_lock();
    pinned->is_used_in_parts |= access->bytes.data != pinned->block.data;
    fh_watch_lift(fh_footprint_span(&access->bytes));
    fh_status status = make(copy->ends, err);
    if (status == FH_OK && is_queued) {
        fh_catch_faults(resolve_fault);
        status = fh_watch_add(&pinned->block, access, !pinned->is_used_in_parts, err);
    }
    fh_watch_restore();
    return unlock_with(status);
}

fh_status fh_sanitize_copy(const fh_copy_ends *ends, fh_copy_maker *make, bool is_queued,
                           fh_error *err)
{
    const int device_ends = fh_is_on_device(ends->to) + fh_is_on_device(ends->from);
    if (device_ends == 0 || fh_view_span(ends->dst).end == 0)
        return make(ends, err);
    judged_copy copy = {.ends = ends};
    FH_TRY(judge(&copy, err));
    if (fh_is_pinned(ends->to) || fh_is_pinned(ends->from))
        FH_TRY(make_with_pinned(&copy, make, is_queued, err));
    else
        FH_TRY(make(ends, err));
    const bool host_waits = device_ends == 1 && !is_queued;
    return host_waits ? fh_sanitize_stream_done(copy.read.moment.stream, err) : FH_OK;
}
