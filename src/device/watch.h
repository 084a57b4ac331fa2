/*
 * Notices the host touching pinned memory that an unfinished copy uses.
 *
 * Whole pages are protected, so that the access faults. Bytes that share a page with others get a
 * checksum, which shows writes only. The sanitizer's lock guards all of this.
 */
#ifndef FH_DEVICE_WATCH_H
#define FH_DEVICE_WATCH_H

#include "device/access.h"

/* Opens the watched memory in span to our own copy, until fh_watch_restore. */
void fh_watch_lift(fh_span span);

/*
 * Watches the pinned end of a copy. Call it while that memory is lifted. If the rest of the block
 * is likely to be idle, as behind buffer[:n], a download also protects the pages that it shares.
 */
fh_status fh_watch_add(const fh_block *block, const fh_access *copy, bool rest_is_idle,
                       fh_error *err);

void fh_watch_restore(void);

/* Ends the watches on a block that is being freed. */
void fh_watch_end_block(const fh_block *block);

/* Ends the watches that the host has waited for. Then reports a new race, once. */
fh_status fh_watch_settle(fh_error *err);

/* Notes a fault in a pinned block, and lets the access go on. */
void fh_watch_faulted(void *address, fh_source_line source);

#endif
