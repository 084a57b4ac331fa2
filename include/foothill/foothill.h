/**
 * libfoothill: moves tensors between strides, dtypes and Ascend storage formats,
 * and models the devices that hold them.
 *
 * These hold for every function unless its comment says otherwise:
 *  - It keeps no pointer that it is given, and may be called from several threads
 *    at once if no call writes what another uses.
 *  - It never aborts. On failure it returns a status, leaves its destination
 *    unchanged and, unless err is NULL, says why in err.
 */
#ifndef FOOTHILL_FOOTHILL_H
#define FOOTHILL_FOOTHILL_H

#include <foothill/card.h>
#include <foothill/checkpoint.h>
#include <foothill/chip.h>
#include <foothill/copy.h>
#include <foothill/device.h>
#include <foothill/dtype.h>
#include <foothill/format.h>
#include <foothill/host.h>
#include <foothill/int4.h>
#include <foothill/memory.h>
#include <foothill/random.h>
#include <foothill/sanitizer.h>
#include <foothill/status.h>
#include <foothill/stream.h>
#include <foothill/transfer.h>
#include <foothill/view.h>

#endif
