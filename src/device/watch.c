#include "device/watch.h"

#include "core/error.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct watch {
    struct watch *next;
    fh_access copy;
    const fh_block *block;
    fh_span pages; /* every page that the copy touches */
    uint64_t checksum;
    bool takes_shared_pages;
    bool is_lifted;
    bool is_over;
} watch;

static watch *watches;
static watch *ended; /* a signal handler may end a watch, but not free it */

static struct {
    bool is_pending;
    fh_access copy;
    fh_source_line host;
} race;

/* The first race is kept, unless a later one can name its line. */
static void note_race(const watch *w, fh_source_line host)
{
    if (race.is_pending && (race.host.file || !host.file))
        return;
    race.is_pending = true;
    race.copy = w->copy;
    race.host = host;
}

static uintptr_t page_size(void)
{
    return (uintptr_t)getpagesize();
}

static fh_span pages_around(fh_span span)
{
    return (fh_span){span.begin & -page_size(), (span.end + page_size() - 1) & -page_size()};
}

static bool protect(fh_span pages, int protection)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return mprotect((void *)pages.begin, pages.end - pages.begin, protection) == 0;
}

/* The pages that hold nothing but this run. The rest of a block's last page is nobody's. */
static fh_span pages_within(const watch *w, const char *begin, const char *end)
{
    const bool ends_block = end == (char *)w->block->data + w->block->bytes;
    return (fh_span){((uintptr_t)begin + page_size() - 1) & -page_size(),
                     ((uintptr_t)end + (ends_block ? page_size() - 1 : 0)) & -page_size()};
}

static void protect_run(char *begin, char *end, void *context)
{
    const watch *w = context;
    const fh_span pages = pages_within(w, begin, end);
    if (pages.begin < pages.end)
        protect(pages, w->copy.writes ? PROT_NONE : PROT_READ);
}

/* FNV-1a. */
static void add_to_checksum(watch *w, const char *begin, const char *end)
{
    for (; begin < end; begin++)
        w->checksum = (w->checksum ^ (unsigned char)*begin) * 0x100000001b3U;
}

static void sum_run(char *begin, char *end, void *context)
{
    const fh_span pages = pages_within(context, begin, end);
    if (pages.begin >= pages.end) {
        add_to_checksum(context, begin, end);
        return;
    }
    add_to_checksum(context, begin, begin + (pages.begin - (uintptr_t)begin));
    add_to_checksum(context, begin + (pages.end - (uintptr_t)begin), end);
}

/* Returns whether it changed. */
static bool update_checksum(watch *w)
{
    const uint64_t earlier = w->checksum;
    w->checksum = 0xcbf29ce484222325U;
    fh_footprint_visit_runs(&w->copy.bytes, sum_run, w);
    return w->checksum != earlier;
}

static void lift(watch *w)
{
    w->is_lifted = true;
    protect(w->pages, PROT_READ | PROT_WRITE);
    if (update_checksum(w))
        note_race(w, (fh_source_line){NULL, 0});
}

static bool widen(fh_span *span, fh_span by)
{
    const fh_span before = *span;
    span->begin = by.begin < span->begin ? by.begin : span->begin;
    span->end = by.end > span->end ? by.end : span->end;
    return span->begin != before.begin || span->end != before.end;
}

/* Protection is by the page, so watches that share one are lifted and restored together. */
void fh_watch_lift(fh_span span)
{
    span = pages_around(span);
    for (bool grew = true; grew;) {
        grew = false;
        for (watch *w = watches; w; w = w->next) {
            if (!w->is_lifted && fh_spans_meet(w->pages, span)) {
                lift(w);
                grew |= widen(&span, w->pages);
            }
        }
    }
}

static void free_ended(void)
{
    while (ended) {
        watch *w = ended;
        ended = w->next;
        free(w);
    }
}

fh_status fh_watch_add(const fh_block *block, const fh_access *copy, bool rest_is_idle,
                       fh_error *err)
{
    free_ended();
    watch *added = malloc(sizeof *added);
    if (!added)
        return FH_FAIL(err, FH_ERR_NO_MEMORY, "the host refused memory for the race sanitizer");
    for (watch *w = watches; w; w = w->next) {
        w->is_over |= w->is_lifted && fh_access_supersedes(copy, &w->copy);
        w->takes_shared_pages &= w->block != block || rest_is_idle;
    }
    *added = (watch){.next = watches,
                     .copy = *copy,
                     .block = block,
                     .pages = pages_around(fh_footprint_span(&copy->bytes)),
                     .takes_shared_pages = rest_is_idle && copy->writes,
                     .is_lifted = true};
    watches = added;
    return FH_OK;
}

void fh_watch_restore(void)
{
    for (watch **link = &watches; *link;) {
        watch *w = *link;
        if (w->is_over) {
            *link = w->next;
            w->next = ended;
            ended = w;
            continue;
        }
        if (w->is_lifted)
            update_checksum(w);
        link = &w->next;
    }
    /* Downloads come last, as theirs is the stricter protection. */
    for (int writes = 0; writes <= 1; writes++) {
        for (watch *w = watches; w; w = w->next) {
            if (!w->is_lifted || w->copy.writes != writes)
                continue;
            if (w->takes_shared_pages)
                protect(w->pages, PROT_NONE);
            else
                fh_footprint_visit_runs(&w->copy.bytes, protect_run, w);
            w->is_lifted = false;
        }
    }
}

static void end_watch(watch *w)
{
    if (!w->is_lifted)
        fh_watch_lift(w->pages);
    w->is_over = true;
}

void fh_watch_end_block(const fh_block *block)
{
    for (watch *w = watches; w; w = w->next) {
        if (w->block == block)
            end_watch(w);
    }
    fh_watch_restore();
    free_ended();
}

fh_status fh_watch_settle(fh_error *err)
{
    for (watch *w = watches; w; w = w->next) {
        if (fh_precedes_host(w->copy.moment))
            end_watch(w);
    }
    fh_watch_restore();
    free_ended();
    if (!race.is_pending)
        return FH_OK;
    race.is_pending = false;
    return fh_report_host(&race.copy, race.host, err);
}

/* A download explains any fault, and an upload only a write. */
static watch *watch_at(void *address)
{
    const fh_footprint byte = {address, 1, {1}, {1}};
    const fh_span span = fh_footprint_span(&byte);
    watch *found = NULL;
    for (watch *w = watches; w; w = w->next) {
        if (fh_spans_meet(w->pages, span) && (!found || w->copy.writes > found->copy.writes) &&
            fh_footprints_overlap(&w->copy.bytes, &byte))
            found = w;
    }
    return found;
}

void fh_watch_faulted(void *address, fh_source_line source)
{
    const fh_span page = pages_around((fh_span){(uintptr_t)address, (uintptr_t)address + 1});
    watch *w = watch_at(address);
    if (w)
        note_race(w, source);
    /* A helper thread has no line. It gets only its page, so the thread it helps faults too. */
    if (((!w || !source.file) && protect(page, PROT_READ | PROT_WRITE)) || !w)
        return;
    end_watch(w);
    fh_watch_restore();
}
