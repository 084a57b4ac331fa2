/** Copies to, from and within devices, in the order of their current streams. */
#ifndef FOOTHILL_TRANSFER_H
#define FOOTHILL_TRANSFER_H

#include <foothill/view.h>

FH_BEGIN_DECLS

/**
 * As fh_copy, where either view may lie in device memory.
 *
 * A view's address gives its block, and so its device and layout. A view of a blocked
 * storage addresses the image, as in fh_tensor. The copy is the next work of each device's
 * current stream. With non_blocking, a copy between a device and pinned memory is checked,
 * queued and left to a worker; every other copy is complete on return.
 *
 * A flat FH_UINT8 copy of a whole block onto a whole device block that has no layout yet
 * duplicates the storage: its bytes as they are, and its layout.
 */
FH_API FH_NODISCARD fh_status fh_transfer(const fh_view *dst, const fh_view *src, bool non_blocking,
                                          fh_error *err);

/** As fh_copy_list, with each pair treated as by fh_transfer. */
FH_API FH_NODISCARD fh_status fh_transfer_list(const fh_view *dsts, const fh_view *srcs,
                                               size_t count, bool non_blocking, fh_error *err);

/** As fh_flatten, with each part treated as by fh_transfer. */
FH_API FH_NODISCARD fh_status fh_transfer_flatten(const fh_view *flat, const fh_view *parts,
                                                  size_t count, fh_error *err);

/**
 * Fills a whole device block that has a layout with src's values as dtype, and zeroes its padding.
 *
 * src has the layout's shape, and may lie anywhere that fh_transfer allows.
 */
FH_API FH_NODISCARD fh_status fh_transfer_pack(void *block_data, fh_dtype dtype, const fh_view *src,
                                               fh_error *err);

/** Copies bytes between device addresses as they lie in memory, whatever their layouts. */
FH_API FH_NODISCARD fh_status fh_transfer_raw(void *dst, const void *src, size_t bytes,
                                              fh_error *err);

FH_END_DECLS

#endif
