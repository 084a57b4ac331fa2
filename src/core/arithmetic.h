/* Small sums on sizes and strides. */
#ifndef FH_CORE_ARITHMETIC_H
#define FH_CORE_ARITHMETIC_H

#include <stdbool.h>
#include <stdint.h>

static inline int64_t fh_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t fh_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t fh_abs(int64_t a)
{
    return a < 0 ? -a : a;
}

/* For a >= 0 and b > 0. */
static inline int64_t fh_divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t fh_round_up(int64_t value, int64_t power_of_two)
{
    return (value + power_of_two - 1) & -power_of_two;
}

/* Of two values that are not negative. */
static inline int64_t fh_gcd(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static inline void fh_list_multiples(int64_t *list, int64_t count, int64_t of)
{
    for (int64_t i = 0; i < count; i++)
        list[i] = i * of;
}

/* Whether a dimension with outer_stride takes up where one of this size and stride ends. */
static inline bool fh_continues(int64_t size, int64_t stride, int64_t outer_stride)
{
    return (uint64_t)size * (uint64_t)stride == (uint64_t)outer_stride;
}

#endif
