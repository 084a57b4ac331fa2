#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void fh_set_message(fh_error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
}

void fh_prefix_message(fh_error *err, const char *format, ...)
{
    if (!err)
        return;
    const fh_error before = *err;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    const size_t used = strlen(err->message), room = sizeof err->message - used;
    (void)snprintf(err->message + used, room, "%.*s", (int)room - 1, before.message);
}
