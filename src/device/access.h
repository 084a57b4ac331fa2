/* One read or write by a stream, and the reports that name it. */
#ifndef FH_DEVICE_ACCESS_H
#define FH_DEVICE_ACCESS_H

#include "device/footprint.h"
#include "device/order.h"

#include <foothill/memory.h>
#include <foothill/sanitizer.h>

typedef struct {
    fh_moment moment;
    bool writes;
    const char *name;
    fh_source_line source;
    fh_footprint bytes;
} fh_access;

/* Whether whatever could race with earlier also races with later. */
static inline bool fh_access_supersedes(const fh_access *later, const fh_access *earlier)
{
    return (later->writes || !earlier->writes) &&
           fh_footprint_covers(&later->bytes, &earlier->bytes) &&
           fh_precedes(earlier->moment, later->moment.stream);
}

/* Each writes its report and returns FH_ERR_RACE. */
fh_status fh_report_streams(const fh_access *earlier, const fh_access *later, const fh_block *block,
                            fh_error *err);
fh_status fh_report_reuse(const fh_access *earlier, const fh_access *later, fh_stream home,
                          fh_error *err);
fh_status fh_report_host(const fh_access *copy, fh_source_line host, fh_error *err);

#endif
