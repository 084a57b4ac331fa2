#include "device/history.h"

#include "core/error.h"

#include <stdlib.h>
#include <string.h>

/* Past these, the oldest are forgotten, so that a program that never waits stays fast. */
enum { MAX_ACCESSES = 1024, MAX_LOOSE_ENDS = 256 };

/* A card keeps blocks of up to this many bytes apart from larger ones. */
enum { CARD_SMALL_POOL = 1 << 20 };

/* The accesses that could still be the first half of a race, oldest first. */
typedef struct fh_history {
    int count, capacity;
    fh_access accesses[];
} fh_history;

/* A use of a freed block that a card would not wait for before it handed the block out again. */
typedef struct {
    fh_access access;
    fh_stream home;
    fh_span memory;
    uint64_t freed_at; /* on the count of allocations */
} loose_end;

static loose_end loose_ends[MAX_LOOSE_ENDS];
static int loose_end_count;
static uint64_t allocations;

void fh_history_begin(fh_piece *piece)
{
    piece->home = fh_current_stream(piece->block.device);
    piece->is_used_in_parts = false;
    piece->allocated_at = ++allocations;
}

static fh_span memory_of(const fh_piece *piece)
{
    const uintptr_t begin = (uintptr_t)piece->block.data;
    return (fh_span){begin, begin + (uintptr_t)fh_round_up(piece->block.bytes, 512)};
}

/* Whatever our own allocator did, a card's could cut the block from a freed one of its pool. */
static bool reuses(const fh_piece *piece, const loose_end *end)
{
    const fh_span memory = memory_of(piece);
    const uintptr_t size = memory.end - memory.begin, room = end->memory.end - end->memory.begin;
    const bool fits = size <= room && (size > CARD_SMALL_POOL) == (room > CARD_SMALL_POOL);
    return piece->allocated_at > end->freed_at && fh_same_stream(piece->home, end->home) &&
           (fits || fh_spans_meet(memory, end->memory));
}

/* Drops the loose ends that have been waited for, and those that a report now stands for. */
static fh_status check_reuse(const fh_piece *piece, const fh_access *write, fh_error *err)
{
    fh_status status = FH_OK;
    int kept = 0;
    for (int i = 0; i < loose_end_count; i++) {
        const loose_end *end = &loose_ends[i];
        if (fh_precedes(end->access.moment, end->home))
            continue;
        if (reuses(piece, end) && !fh_precedes(end->access.moment, write->moment.stream))
            status = fh_report_reuse(&end->access, write, end->home, err);
        else if (kept++ != i)
            loose_ends[kept - 1] = *end;
    }
    loose_end_count = kept;
    return status;
}

fh_status fh_history_check(const fh_piece *piece, const fh_access *access, fh_error *err)
{
    for (int i = piece->history ? piece->history->count : 0; i-- > 0;) {
        const fh_access *earlier = &piece->history->accesses[i];
        if ((earlier->writes || access->writes) &&
            !fh_precedes(earlier->moment, access->moment.stream) &&
            fh_footprints_overlap(&earlier->bytes, &access->bytes))
            return fh_report_streams(earlier, access, &piece->block, err);
    }
    return access->writes ? check_reuse(piece, access, err) : FH_OK;
}

static void forget_settled(fh_history *history, const fh_access *access)
{
    int kept = 0;
    for (int i = 0; i < history->count; i++) {
        const fh_access *earlier = &history->accesses[i];
        if (!fh_precedes_host(earlier->moment) && !fh_access_supersedes(access, earlier) &&
            kept++ != i)
            history->accesses[kept - 1] = *earlier;
    }
    history->count = kept;
}

/* A loop over rows leaves one entry, not one for each row. */
static bool extend_recent(fh_history *history, const fh_access *access)
{
    const int64_t oldest = fh_max(0, history->count - 8);
    for (int i = history->count - 1; access->bytes.rank == 1 && i >= oldest; i--) {
        fh_access *recent = &history->accesses[i];
        if (recent->bytes.rank == 1 && recent->writes == access->writes &&
            recent->bytes.data + recent->bytes.shape[0] == access->bytes.data &&
            fh_same_stream(recent->moment.stream, access->moment.stream) &&
            recent->moment.epoch == access->moment.epoch && recent->name == access->name &&
            recent->source.file == access->source.file &&
            recent->source.line == access->source.line) {
            recent->bytes.shape[0] += access->bytes.shape[0];
            return true;
        }
    }
    return false;
}

static bool make_room(fh_piece *piece)
{
    fh_history *history = piece->history;
    const int count = history ? history->count : 0;
    if (history && count < history->capacity)
        return true;
    if (count == MAX_ACCESSES) {
        const int dropped = MAX_ACCESSES / 8;
        history->count -= dropped;
        memmove(history->accesses, history->accesses + dropped,
                (size_t)history->count * sizeof(fh_access));
        return true;
    }
    const int capacity = count ? 2 * count : 2;
    history = realloc(piece->history, sizeof *history + (size_t)capacity * sizeof(fh_access));
    if (!history)
        return false;
    history->count = count;
    history->capacity = capacity;
    piece->history = history;
    return true;
}

fh_status fh_history_add(fh_piece *piece, const fh_access *access, fh_error *err)
{
    if (piece->history) {
        forget_settled(piece->history, access);
        if (extend_recent(piece->history, access))
            return FH_OK;
    }
    if (!make_room(piece))
        return FH_FAIL(err, FH_ERR_NO_MEMORY, "the host refused memory for the race sanitizer");
    piece->history->accesses[piece->history->count++] = *access;
    return FH_OK;
}

/* A card holds the block back for the streams that were recorded on it. */
static bool is_waited_for(const fh_piece *piece, fh_moment moment)
{
    for (uint64_t ids = piece->streams; ids; ids &= ids - 1) {
        if (fh_precedes(moment, (fh_stream){piece->block.device, __builtin_ctzll(ids)}))
            return true;
    }
    return fh_precedes(moment, piece->home);
}

static void add_loose_end(const fh_piece *piece, const fh_access *access)
{
    if (loose_end_count == MAX_LOOSE_ENDS)
        memmove(loose_ends, loose_ends + 1, (size_t)--loose_end_count * sizeof(loose_end));
    loose_ends[loose_end_count++] =
        (loose_end){*access, piece->home, memory_of(piece), allocations};
}

void fh_history_end(fh_piece *piece)
{
    fh_history *history = piece->history;
    /* A card never reuses pinned memory before its copies are over. */
    for (int i = 0; history && piece->block.device != FH_PINNED && i < history->count; i++) {
        if (!is_waited_for(piece, history->accesses[i].moment))
            add_loose_end(piece, &history->accesses[i]);
    }
    free(history);
    piece->history = NULL;
}
