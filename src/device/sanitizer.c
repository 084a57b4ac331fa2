#include "device/settings.h"

#include <foothill/sanitizer.h>

bool fh_sanitizer_enabled(void)
{
    return fh_get_settings()->sanitize;
}

fh_status fh_sanitizer_access(fh_stream stream, const char *name, const fh_view *view, bool writes,
                              fh_error *err)
{
    (void)name, (void)view, (void)writes;
    return fh_stream_take_turn(stream, err);
}
