#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

void fh_set_message(fh_error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
}
