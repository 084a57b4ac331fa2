/* Which numbers a real dtype holds. */
#ifndef FH_RANDOM_RANGE_H
#define FH_RANDOM_RANGE_H

#include <foothill/dtype.h>

typedef struct {
    int64_t least;
    uint64_t most;
} fh_integer_range;

/* The integers within the dtype's bounds, as far as 64 bits reach. */
fh_integer_range fh_integers_within(fh_dtype dtype);

/* The dtype holds every integer from 0 to this one. */
uint64_t fh_last_exact_integer(fh_dtype dtype);

/* The rest take a floating dtype. */

double fh_largest_float(fh_dtype dtype);

/* The dtype's value next to x, in the direction of round: floor, ceil or nearbyint. */
double fh_round_float(double x, fh_dtype dtype, double (*round)(double));

#endif
