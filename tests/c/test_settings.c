/* The environment variables, as people type them. */
#include "check.h"

#include "device/settings.h"

static fh_settings settings;

static fh_status read_with(const char *name, const char *value, fh_error *err)
{
    clearenv();
    setenv(name, value, 1);
    fh_settings_read(&settings);
    *err = settings.error;
    return settings.status;
}

static void an_empty_value_gives_the_default(void)
{
    const char *names[] = {"FOOTHILL_SOC", "FOOTHILL_DEVICES", "FOOTHILL_MEMORY",
                           "TORCH_NPU_SANITIZER"};
    for (int i = 0; i < 4; i++) {
        CHECK_OK(read_with(names[i], "", &err));
        CHECK(strcmp(settings.chip.name, "Ascend910B3") == 0);
        CHECK_EQ(settings.present_devices, 2);
        CHECK_EQ(settings.capacity_bytes, INT64_C(64) << 30);
        CHECK(!settings.sanitize && !settings.launch_blocking);
    }
}

static void chips_are_found_by_name(void)
{
    const struct {
        const char *typed, *name;
        int version;
    } cases[] = {
        {"Ascend310P3", "Ascend310P3", 202},       {" ascend910b4-1\r\n", "Ascend910B4-1", 225},
        {"Ascend910_9382", "Ascend910_9382", 253}, {"ascend950PR_9599", "Ascend950PR_9599", 260},
        {"Ascend950", "Ascend950", 260},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        CHECK_OK(read_with("FOOTHILL_SOC", cases[i].typed, &err));
        CHECK(strcmp(settings.chip.name, cases[i].name) == 0);
        CHECK_EQ(settings.chip.soc_version, cases[i].version);
        CHECK_EQ(settings.capacity_bytes, settings.chip.memory_bytes);
    }
    CHECK_FAILS(read_with("FOOTHILL_SOC", "A100", &err), FH_ERR_CONFIG, "Ascend910B2C, ");
    CHECK_EQ(settings.present_devices, 0);
}

static void sizes_take_any_usual_unit(void)
{
    const char *same[] = {"1536M",    "1.5G",       "1.5 GiB", "1536mb",
                          "1572864K", "1610612736", " 1.50g "};
    for (size_t i = 0; i < sizeof same / sizeof same[0]; i++) {
        CHECK_OK(read_with("FOOTHILL_MEMORY", same[i], &err));
        CHECK_EQ(settings.capacity_bytes, 1610612736);
    }
    const char *bad[] = {
        "512", "0", "-1G", "G", "1,5G", "4X", "4GG", "lots", "99999999999999999999T"};
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++)
        CHECK_FAILS(read_with("FOOTHILL_MEMORY", bad[i], &err), FH_ERR_CONFIG, "such as 512M");
}

static void counts_and_switches_are_checked(void)
{
    CHECK_OK(read_with("FOOTHILL_DEVICES", "16", &err));
    CHECK_EQ(settings.present_devices, 16);
    const char *bad[] = {"17", "-1", "two", "0,1", "1.5"};
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++)
        CHECK_FAILS(read_with("FOOTHILL_DEVICES", bad[i], &err), FH_ERR_CONFIG, "from 0 to 16");
    CHECK_OK(read_with("TORCH_NPU_SANITIZER", "True", &err));
    CHECK(settings.sanitize);
    CHECK_OK(read_with("ASCEND_LAUNCH_BLOCKING", "0", &err));
    CHECK(!settings.launch_blocking);
    CHECK_FAILS(read_with("TORCH_NPU_SANITIZER", "maybe", &err), FH_ERR_CONFIG, "0 or 1");
}

static void devices_can_be_selected_until_one_is_used(void)
{
    const struct {
        const char *list;
        int count;
    } cases[] = {{"", 0},      {"-1", 0},  {"3", 1},    {"0,1,2,3,4", 4}, {"0,9,1", 1},
                 {"1,1,2", 1}, {"1,x", 1}, {"0,1,", 2}, {" 1, 2 ,3", 3}};
    clearenv();
    setenv("FOOTHILL_DEVICES", "4", 1);
    CHECK_EQ(fh_device_count(), 4);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        setenv("ASCEND_RT_VISIBLE_DEVICES", cases[i].list, 1);
        CHECK_EQ(fh_device_count(), cases[i].count);
    }
    CHECK(!fh_device_is_initialized());
    CHECK_OK(fh_set_current_device(2, &err));
    setenv("ASCEND_RT_VISIBLE_DEVICES", "0", 1);
    CHECK(fh_device_is_initialized());
    CHECK_EQ(fh_device_count(), 3);
}

int main(void)
{
    RUN(an_empty_value_gives_the_default);
    RUN(chips_are_found_by_name);
    RUN(sizes_take_any_usual_unit);
    RUN(counts_and_switches_are_checked);
    RUN(devices_can_be_selected_until_one_is_used);
}
