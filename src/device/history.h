/* What streams have done to each block. The sanitizer's lock guards it. */
#ifndef FH_DEVICE_HISTORY_H
#define FH_DEVICE_HISTORY_H

#include "device/access.h"
#include "device/segment.h"

void fh_history_begin(fh_piece *piece);

/* FH_ERR_RACE if the access conflicts with an earlier one that does not precede it. */
fh_status fh_history_check(const fh_piece *piece, const fh_access *access, fh_error *err);

fh_status fh_history_add(fh_piece *piece, const fh_access *access, fh_error *err);

/* For a block that is being freed. Uses that its own stream has not waited for are remembered. */
void fh_history_end(fh_piece *piece);

#endif
