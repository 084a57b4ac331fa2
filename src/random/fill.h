/* Running a sampler into a strided view. */
#ifndef FH_RANDOM_FILL_H
#define FH_RANDOM_FILL_H

#include "random/samplers.h"

/*
 * Checks that dst can be written and is bool, integer or floating, or with only_floats the last.
 * what names the fill in the message.
 */
FH_NODISCARD fh_status fh_check_fill(const fh_view *dst, const char *what, bool only_floats,
                                     int64_t *count, fh_error *err);

/* Gives each of a checked view's count elements the sampler's value for its row-major index. */
void fh_run_sampler(const fh_view *dst, int64_t count, const fh_sampler *sampler,
                    const fh_parameters *parameters);

#endif
