/** The devices of this process. */
#ifndef FOOTHILL_DEVICE_H
#define FOOTHILL_DEVICE_H

#include <foothill/status.h>

FH_BEGIN_DECLS

#define FH_MAX_DEVICES 16

/**
 * Reads FOOTHILL_SOC, FOOTHILL_DEVICES, FOOTHILL_MEMORY, TORCH_NPU_SANITIZER and
 * ASCEND_LAUNCH_BLOCKING, once. Starts no thread.
 *
 * Every function that needs the settings calls this itself. After a bad value there are no
 * devices, and each call gives FH_ERR_CONFIG with what is valid.
 */
FH_API FH_NODISCARD fh_status fh_device_init(fh_error *err);

/**
 * How many devices are visible. They are numbered from 0.
 *
 * As on a card, a program may change ASCEND_RT_VISIBLE_DEVICES until it first uses a device.
 */
FH_API int fh_device_count(void);

/** True once any call has accepted a device. */
FH_API bool fh_device_is_initialized(void);

/** Returns FH_ERR_DEVICE, saying which indices are valid, unless device is one. */
FH_API FH_NODISCARD fh_status fh_device_check(int device, fh_error *err);

/** The calling thread's device, at first 0. */
FH_API int fh_current_device(void);

FH_API FH_NODISCARD fh_status fh_set_current_device(int device, fh_error *err);

/** Makes the host wait for every stream of device. Can return FH_ERR_RACE. */
FH_API FH_NODISCARD fh_status fh_device_synchronize(int device, fh_error *err);

FH_END_DECLS

#endif
