/* Catching the faults that page protection causes. */
#ifndef FH_DEVICE_FAULT_H
#define FH_DEVICE_FAULT_H

#include <stdbool.h>

/*
 * Sends access faults to resolve, which returns false for one that is not its own. That one goes to
 * the earlier handler. Call it whenever pages are protected: others, such as Python's faulthandler,
 * replace the handler at any time.
 */
void fh_catch_faults(bool (*resolve)(void *address));

#endif
