#include "core/error.h"
#include "device/settings.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define MIB(count) ((int64_t)(count) << 20)
#define GIB(count) ((int64_t)(count) << 30)

static const fh_chip chips[] = {
    {"Ascend310P1", FH_FAMILY_310P, 200, 8, 8, GIB(24), MIB(16), false, true},
    {"Ascend310P2", FH_FAMILY_310P, 201, 8, 7, GIB(24), MIB(16), false, true},
    {"Ascend310P3", FH_FAMILY_310P, 202, 8, 7, GIB(24), MIB(16), false, true},
    {"Ascend310P4", FH_FAMILY_310P, 203, 8, 7, GIB(24), MIB(16), false, true},
    {"Ascend310P5", FH_FAMILY_310P, 204, 8, 7, GIB(24), MIB(16), false, true},
    {"Ascend310P7", FH_FAMILY_310P, 205, 8, 7, GIB(24), MIB(16), false, true},
    {"Ascend910B1", FH_FAMILY_910B, 220, 24, 48, GIB(64), MIB(192), true, false},
    {"Ascend910B2", FH_FAMILY_910B, 221, 24, 48, GIB(64), MIB(192), true, false},
    {"Ascend910B2C", FH_FAMILY_910B, 222, 24, 48, GIB(64), MIB(192), true, false},
    {"Ascend910B3", FH_FAMILY_910B, 223, 20, 40, GIB(64), MIB(192), true, false},
    {"Ascend910B4", FH_FAMILY_910B, 224, 20, 40, GIB(32), MIB(96), true, false},
    {"Ascend910B4-1", FH_FAMILY_910B, 225, 20, 40, GIB(64), MIB(168), true, false},
    {"Ascend910_9391", FH_FAMILY_910_93, 250, 24, 48, GIB(64), MIB(192), true, false},
    {"Ascend910_9392", FH_FAMILY_910_93, 251, 24, 48, GIB(64), MIB(192), true, false},
    {"Ascend910_9381", FH_FAMILY_910_93, 252, 24, 48, GIB(64), MIB(192), true, false},
    {"Ascend910_9382", FH_FAMILY_910_93, 253, 24, 48, GIB(64), MIB(192), true, false},
    {"Ascend910_9372", FH_FAMILY_910_93, 254, 20, 40, GIB(64), MIB(192), true, false},
    {"Ascend910_9362", FH_FAMILY_910_93, 255, 20, 40, GIB(64), MIB(168), true, false},
    {"Ascend910_9363", FH_FAMILY_910_93, 256, 20, 40, GIB(64), MIB(168), true, false},
    {"Ascend950", FH_FAMILY_950, 260, 32, 64, GIB(128), MIB(128), true, false},
};

enum { CHIP_COUNT = sizeof chips / sizeof chips[0] };

/* The 950's variants, such as Ascend950PR_9599, share one row. */
static bool has_name(const fh_chip *chip, const char *name)
{
    if (chip->family == FH_FAMILY_950)
        return strncasecmp(name, chip->name, strlen(chip->name)) == 0;
    return strcasecmp(name, chip->name) == 0;
}

fh_status fh_chip_find(const char *name, fh_chip *chip, fh_error *err)
{
    char names[CHIP_COUNT * 20];
    int length = 0;
    for (int i = 0; i < CHIP_COUNT; i++) {
        if (has_name(&chips[i], name)) {
            *chip = chips[i];
            return FH_OK;
        }
        length += sprintf(names + length, "%s, ", chips[i].name);
    }
    return FH_FAIL(err, FH_ERR_CONFIG,
                   "FOOTHILL_SOC is \"%s\", but must be one of %sor a name that begins with the "
                   "last of these",
                   name, names);
}

const fh_chip *fh_current_chip(void)
{
    return &fh_get_settings()->chip;
}
