/* What the C tests share: checks that print what they found, and a seeded random source. */
#ifndef FH_TESTS_CHECK_H
#define FH_TESTS_CHECK_H

#include <foothill/foothill.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(...)                                                                                  \
    do {                                                                                           \
        (void)fprintf(stderr, "%s:%d: ", __FILE__, __LINE__);                                      \
        (void)fprintf(stderr, __VA_ARGS__);                                                        \
        (void)fputc('\n', stderr);                                                                 \
        abort();                                                                                   \
    } while (0)

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            FAIL("%s is false", #condition);                                                       \
    } while (0)

#define CHECK_EQ(actual, expected)                                                                 \
    do {                                                                                           \
        const int64_t check_found = (int64_t)(actual);                                             \
        const int64_t check_wanted = (int64_t)(expected);                                          \
        if (check_found != check_wanted)                                                           \
            FAIL("%s is %" PRId64 ", expected %" PRId64, #actual, check_found, check_wanted);      \
    } while (0)

/* In the next two, call passes &err as its fh_error. */
#define CHECK_OK(call)                                                                             \
    do {                                                                                           \
        fh_error err;                                                                              \
        if ((call) != FH_OK)                                                                       \
            FAIL("%s failed: %s", #call, err.message);                                             \
    } while (0)

#define CHECK_FAILS(call, status, text)                                                            \
    do {                                                                                           \
        fh_error err;                                                                              \
        CHECK_EQ(call, status);                                                                    \
        if (!strstr(err.message, text))                                                            \
            FAIL("the message \"%s\" lacks \"%s\"", err.message, text);                            \
    } while (0)

#define RUN(test)                                                                                  \
    do {                                                                                           \
        (void)fprintf(stderr, "%s\n", #test);                                                      \
        test();                                                                                    \
    } while (0)

/* SplitMix64. */
static inline uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

/* From low to high, both included. */
static inline int64_t random_between(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(next_random(state) % (uint64_t)(high - low + 1));
}

#endif
