/* What the environment says about the devices. */
#ifndef FH_DEVICE_SETTINGS_H
#define FH_DEVICE_SETTINGS_H

#include <foothill/chip.h>
#include <foothill/device.h>

#include <stdatomic.h>

typedef struct {
    fh_chip chip;
    char chip_name[32];
    int present_devices; /* before ASCEND_RT_VISIBLE_DEVICES selects among them */
    int64_t capacity_bytes;
    bool sanitize;
    bool launch_blocking;
    fh_status status;
    fh_error error;
} fh_settings;

/* Reads the environment as it is now. After a bad value there are no devices. */
void fh_settings_read(fh_settings *settings);

/* Copies the chip of this name, in any letter case. The error lists the names. */
fh_status fh_chip_find(const char *name, fh_chip *chip, fh_error *err);

extern const fh_settings *_Atomic fh_loaded_settings;
const fh_settings *fh_settings_load(void);

/* The process's settings, read on first use. */
static inline const fh_settings *fh_get_settings(void)
{
    const fh_settings *loaded = atomic_load_explicit(&fh_loaded_settings, memory_order_acquire);
    return loaded ? loaded : fh_settings_load();
}

/* How many of the present devices ASCEND_RT_VISIBLE_DEVICES selects now. */
int fh_count_visible(int present);

/* The number of devices once one of them has been used. Until then, 0. */
extern atomic_int fh_devices_in_use;

static inline bool fh_is_in_use(int device)
{
    return device >= 0 && device < atomic_load_explicit(&fh_devices_in_use, memory_order_relaxed);
}

/* fh_device_check, with no call when the device is valid. */
static inline fh_status fh_require_device(int device, fh_error *err)
{
    return fh_is_in_use(device) ? FH_OK : fh_device_check(device, err);
}

#endif
