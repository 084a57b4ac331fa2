#include "format_model.h"

static void the_first_value_is_lowest(void)
{
    int32_t word;
    CHECK_OK(fh_int4_pack(&word, (int32_t[]){1, 2, 3, 7, 0, -1, -2, -8}, 1, NULL, &err));
    CHECK_EQ((uint32_t)word, 0x8ef07321);
}

static void check_length(uint64_t *seed, int64_t word_count)
{
    const int64_t count = 8 * word_count;
    int32_t *values = (int32_t *)zero_bytes(4 * count), *read = (int32_t *)zero_bytes(4 * count);
    int32_t *words = (int32_t *)zero_bytes(4 * word_count + 4);
    for (int64_t i = 0; i < count; i++)
        values[i] = (int32_t)random_between(seed, -8, 7);
    bool in_range = false;
    CHECK_OK(fh_int4_pack(words, values, word_count, &in_range, &err));
    CHECK(in_range && words[word_count] == 0);
    for (int64_t i = 0; i < count; i++)
        CHECK_EQ((uint32_t)words[i / 8] >> (i % 8 * 4) & 15, values[i] & 15);
    CHECK_OK(fh_int4_unpack(read, words, word_count, &err));
    CHECK(memcmp(read, values, 4 * (size_t)count) == 0);

    static const int32_t too_large[] = {8, -9, 256, INT32_MIN, INT32_MAX};
    values[random_between(seed, 0, count - 1)] = PICK(seed, too_large);
    CHECK_OK(fh_int4_pack(words, values, word_count, &in_range, &err));
    CHECK(!in_range);
    free(values), free(read), free(words);
}

static void lengths(void)
{
    uint64_t seed = 1;
    for (int64_t word_count = 1; word_count < 70; word_count++)
        check_length(&seed, word_count);
    check_length(&seed, 100003);
}

static void every_length_goes_there_and_back(void)
{
    on_every_isa(lengths);
}

static void bad_arrays_are_refused(void)
{
    int32_t memory[9] = {0};
    CHECK_OK(fh_int4_pack(NULL, NULL, 0, NULL, &err));
    CHECK_FAILS(fh_int4_pack(NULL, memory, 1, NULL, &err), FH_ERR_ARGUMENT, "words");
    CHECK_FAILS(fh_int4_pack(memory + 7, memory, 1, NULL, &err), FH_ERR_OVERLAP, "overlap");
    CHECK_FAILS(fh_int4_unpack(memory, memory + 8, -1, &err), FH_ERR_SHAPE, "negative");
    CHECK_FAILS(fh_int4_unpack(memory, memory, INT64_MAX / 8, &err), FH_ERR_OVERFLOW, "overflows");
}

int main(void)
{
    RUN(the_first_value_is_lowest);
    RUN(every_length_goes_there_and_back);
    RUN(bad_arrays_are_refused);
    return 0;
}
