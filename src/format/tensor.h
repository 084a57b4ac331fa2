/* What the layers above need of copies between images, beyond the public API. */
#ifndef FH_FORMAT_TENSOR_H
#define FH_FORMAT_TENSOR_H

#include <foothill/format.h>

/* Returns what fh_tensor_copy would, short of running out of memory. */
FH_NODISCARD fh_status fh_tensor_copy_check(const fh_tensor *dst, const fh_tensor *src,
                                            fh_error *err);

/* As fh_pack, from a source that may itself be blocked. */
FH_NODISCARD fh_status fh_tensor_pack(void *storage, const fh_layout *layout, fh_dtype dtype,
                                      const fh_tensor *src, fh_error *err);

/* Gives plain row-major memory with the shape, dtype and flags of like. The caller frees it. */
FH_NODISCARD fh_status fh_tensor_allocate_like(const fh_view *like, fh_tensor *staged,
                                               fh_error *err);

#endif
