/** A layout as the keys of the metadata that PyTorch's checkpoints keep with each tensor. */
#ifndef FOOTHILL_CHECKPOINT_H
#define FOOTHILL_CHECKPOINT_H

#include <foothill/format.h>

FH_BEGIN_DECLS

/** Receives one key, which lasts until it returns. */
typedef void fh_key_fn(const char *key, void *context);

/**
 * Gives torch_npu's five keys, such as "base_sizes_/15/17/" and "npu_format_/FRACTAL_NZ".
 *
 * "c0_/8/" follows if C0 is not the default, and "item_size_/2/" if the layout's item size
 * differs from tensor_item_size, that of the tensor that is being saved.
 */
FH_API void fh_layout_to_keys(const fh_layout *layout, size_t tensor_item_size, fh_key_fn *add,
                              void *context);

/**
 * Reads such keys, in any order, and ignores those that it does not know.
 *
 * Sets found, and writes layout, if they name a format. Damaged keys give FH_ERR_FORMAT.
 */
FH_API FH_NODISCARD fh_status fh_layout_from_keys(fh_layout *layout, bool *found,
                                                  const char *const *keys, size_t count,
                                                  size_t tensor_item_size, fh_error *err);

FH_END_DECLS

#endif
