/* What the rest of the runtime needs of the allocator. */
#ifndef FH_DEVICE_MEMORY_H
#define FH_DEVICE_MEMORY_H

#include "device/segment.h"

/* Keeps a block's memory from reuse, even past fh_free, until the matching fh_piece_drop. */
void fh_piece_hold(fh_piece *piece);
void fh_piece_drop(fh_piece *piece);

/* Around a fork. */
void fh_pools_lock(void);
void fh_pools_unlock(void);

#endif
