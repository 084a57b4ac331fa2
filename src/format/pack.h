/* Packing and unpacking, for callers that have had fh_layout_check give them the geometry. */
#ifndef FH_FORMAT_PACK_H
#define FH_FORMAT_PACK_H

#include "copy/memo.h"
#include "format/geometry.h"

/* Both remember the work under request, unless that is NULL. */

FH_NODISCARD fh_status fh_pack_measured(void *storage, const fh_layout *layout,
                                        const fh_geometry *geometry, fh_dtype dtype,
                                        const fh_tensor *src, const fh_request *request,
                                        fh_error *err);

FH_NODISCARD fh_status fh_unpack_measured(const fh_view *dst, const void *storage,
                                          const fh_layout *layout, const fh_geometry *geometry,
                                          fh_dtype dtype, const fh_request *request, fh_error *err);

#endif
