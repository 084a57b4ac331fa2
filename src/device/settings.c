#include "device/settings.h"

#include "core/error.h"
#include "device/segment.h"

#include <foothill/host.h>

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_CHIP "Ascend910B3"
enum { DEFAULT_DEVICE_COUNT = 2 };

typedef struct {
    char text[256];
} setting;

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* The variable's value without the spaces around it; empty if it is not set. */
static setting read_variable(const char *name)
{
    setting value;
    const char *raw = getenv(name);
    (void)snprintf(value.text, sizeof value.text, "%s", raw ? skip_spaces(raw) : "");
    for (size_t end = strlen(value.text); end && isspace((unsigned char)value.text[end - 1]); end--)
        value.text[end - 1] = '\0';
    return value;
}

static fh_status read_chip(fh_settings *settings, fh_error *err)
{
    const setting value = read_variable("FOOTHILL_SOC");
    if (!*value.text)
        return FH_OK;
    FH_TRY(fh_chip_find(value.text, &settings->chip, err));
    (void)snprintf(settings->chip_name, sizeof settings->chip_name, "%s%.16s", settings->chip.name,
                   value.text + strlen(settings->chip.name));
    settings->chip.name = settings->chip_name;
    return FH_OK;
}

static fh_status read_device_count(int *count, fh_error *err)
{
    const setting value = read_variable("FOOTHILL_DEVICES");
    char *end;
    const long number = strtol(value.text, &end, 10);
    if (*end || number < 0 || number > FH_MAX_DEVICES)
        return FH_FAIL(err, FH_ERR_CONFIG,
                       "FOOTHILL_DEVICES is \"%s\", but must be a whole number from 0 to %d",
                       value.text, FH_MAX_DEVICES);
    *count = *value.text ? (int)number : DEFAULT_DEVICE_COUNT;
    return FH_OK;
}

/*
 * As on a card, the list ends at the first entry that names no further device, so that "" and "-1"
 * hide them all. The devices are alike, so only their number matters.
 */
int fh_count_visible(int present)
{
    const char *list = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (!list)
        return present;
    bool seen[FH_MAX_DEVICES] = {false};
    for (int count = 0;; count++) {
        char *end;
        const long index = strtol(list, &end, 10);
        const char *next = skip_spaces(end);
        if (end == list || (*next && *next != ',') || index < 0 || index >= present || seen[index])
            return count;
        seen[index] = true;
        list = *next ? next + 1 : next;
    }
}

/* Bytes in a size such as "512M", "1.5 GiB" or "4gb", or 0. strtod would follow the locale. */
static double parse_size(const char *text)
{
    double size = 0;
    for (; isdigit((unsigned char)*text); text++)
        size = size * 10 + (*text - '0');
    if (*text == '.') {
        double divisor = 1;
        for (text++; isdigit((unsigned char)*text); text++) {
            size = size * 10 + (*text - '0');
            divisor *= 10;
        }
        size /= divisor;
    }
    text = skip_spaces(text);
    static const char units[] = "KMGT";
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    if (unit) {
        size *= (double)((int64_t)1024 << (10 * (unit - units)));
        text += toupper((unsigned char)text[1]) == 'I' ? 2 : 1;
    }
    return !*text || strcasecmp(text, "B") == 0 ? size : 0;
}

static fh_status read_capacity(fh_settings *settings, fh_error *err)
{
    const setting value = read_variable("FOOTHILL_MEMORY");
    const double size = *value.text ? parse_size(value.text) : (double)settings->chip.memory_bytes;
    if (!(size >= (double)FH_CHUNK_BYTES && size <= (double)FH_MAX_BLOCK_BYTES))
        return FH_FAIL(err, FH_ERR_CONFIG,
                       "FOOTHILL_MEMORY is \"%s\", but must be a size from 2M to 16T, such as 512M "
                       "or 1.5G",
                       value.text);
    settings->capacity_bytes = (int64_t)size;
    return FH_OK;
}

static fh_status read_switch(const char *name, bool *on, fh_error *err)
{
    static const char *const off_then_on[] = {"0",  "1",  "false", "true", "off",
                                              "on", "no", "yes",   ""};
    const setting value = read_variable(name);
    for (size_t i = 0; i < sizeof off_then_on / sizeof off_then_on[0]; i++) {
        if (strcasecmp(value.text, off_then_on[i]) == 0) {
            *on = i % 2;
            return FH_OK;
        }
    }
    return FH_FAIL(err, FH_ERR_CONFIG, "%s is \"%s\", but must be 0 or 1", name, value.text);
}

static fh_status read_all(fh_settings *settings, fh_error *err)
{
    FH_TRY(fh_chip_find(DEFAULT_CHIP, &settings->chip, err));
    int present;
    FH_TRY(read_device_count(&present, err));
    if (present == 0)
        return FH_OK; /* The off switch works whatever else is set. */
    FH_TRY(fh_check_isa_setting(err));
    FH_TRY(read_chip(settings, err));
    FH_TRY(read_capacity(settings, err));
    FH_TRY(read_switch("TORCH_NPU_SANITIZER", &settings->sanitize, err));
    FH_TRY(read_switch("ASCEND_LAUNCH_BLOCKING", &settings->launch_blocking, err));
    settings->present_devices = present;
    return FH_OK;
}

void fh_settings_read(fh_settings *settings)
{
    *settings = (fh_settings){0};
    settings->status = read_all(settings, &settings->error);
}

const fh_settings *_Atomic fh_loaded_settings;

static void load_once(void)
{
    static fh_settings settings;
    fh_settings_read(&settings);
    atomic_store(&fh_loaded_settings, &settings);
}

const fh_settings *fh_settings_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return atomic_load(&fh_loaded_settings);
}
