/**
 * Signed 4-bit integers, eight to a 32-bit word with the first in the lowest four bits.
 *
 * This is the packing of npu_convert_weight_to_int4pack. A row-major (K, N) matrix whose N is a
 * multiple of 8 becomes a (K, N / 8) matrix of words.
 */
#ifndef FOOTHILL_INT4_H
#define FOOTHILL_INT4_H

#include <foothill/status.h>

FH_BEGIN_DECLS

/**
 * Packs 8 * word_count values into word_count words, keeping the lowest four bits of each.
 *
 * Unless in_range is NULL, it is set to whether every value was from -8 to 7. Returns
 * FH_ERR_OVERLAP if the two arrays overlap.
 */
FH_API FH_NODISCARD fh_status fh_int4_pack(int32_t *words, const int32_t *values,
                                           int64_t word_count, bool *in_range, fh_error *err);

/** The reverse of fh_int4_pack: gives 8 * word_count values from -8 to 7. */
FH_API FH_NODISCARD fh_status fh_int4_unpack(int32_t *values, const int32_t *words,
                                             int64_t word_count, fh_error *err);

FH_END_DECLS

#endif
