/* Reporting failure and passing it up. */
#ifndef FH_CORE_ERROR_H
#define FH_CORE_ERROR_H

#include <foothill/status.h>

/* Formats the message into err, unless it is NULL. */
void fh_set_message(fh_error *err, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));

/* Puts more text in front of the message in err, unless it is NULL. */
void fh_prefix_message(fh_error *err, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));

/* Sets the message and has the value status. A macro, so that static analysis sees the status. */
#define FH_FAIL(err, status, ...) (fh_set_message((err), __VA_ARGS__), (status))

#define FH_TRY(call)                                                                               \
    do {                                                                                           \
        const fh_status try_status = (call);                                                       \
        if (try_status != FH_OK)                                                                   \
            return try_status;                                                                     \
    } while (0)

#endif
