#include "core/error.h"
#include "device/access.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    char text[40];
} short_text;

typedef struct {
    char text[320];
} line_text;

typedef struct {
    char text[512];
} access_text;

static short_text describe_stream(fh_stream stream)
{
    short_text name;
    if (stream.id == 0)
        (void)snprintf(name.text, sizeof name.text, "the default stream of NPU %d", stream.device);
    else
        (void)snprintf(name.text, sizeof name.text, "stream %d of NPU %d", stream.id,
                       stream.device);
    return name;
}

/* Of a long path, the end says the most. */
static line_text describe_line(fh_source_line source)
{
    line_text line = {"an unknown line"};
    if (!source.file)
        return line;
    const size_t length = strlen(source.file);
    const size_t cut = length > 300 ? length - 300 : 0;
    (void)snprintf(line.text, sizeof line.text, "%s%.300s:%d", cut ? "..." : "", source.file + cut,
                   source.line);
    return line;
}

static access_text describe_access(const fh_access *access)
{
    access_text line;
    (void)snprintf(line.text, sizeof line.text, "%s by %.100s on %s, at %s",
                   access->writes ? "write" : "read", access->name,
                   describe_stream(access->moment.stream).text, describe_line(access->source).text);
    return line;
}

fh_status fh_report_streams(const fh_access *earlier, const fh_access *later, const fh_block *block,
                            fh_error *err)
{
    return FH_FAIL(err, FH_ERR_RACE,
                   "NPU data race: two streams touch the same bytes of a %" PRId64
                   "-byte %s block, and nothing orders them.\n"
                   "  first:  %s\n"
                   "  second: %s\n"
                   "Cure: between the two, make the second stream wait for the first, with "
                   "second.wait_stream(first) or second.wait_event(event).",
                   block->bytes, block->device == FH_PINNED ? "pinned" : "device",
                   describe_access(earlier).text, describe_access(later).text);
}

fh_status fh_report_reuse(const fh_access *earlier, const fh_access *later, fh_stream home,
                          fh_error *err)
{
    return FH_FAIL(
        err, FH_ERR_RACE,
        "NPU data race: a freed tensor's memory is reused while another stream may still "
        "use it. It was allocated on %s, which takes it back without waiting.\n"
        "  old tensor: %s\n"
        "  new tensor: %s\n"
        "Cure: call old_tensor.record_stream(stream) with the stream that uses it, or "
        "make the allocating stream wait for that one before the tensor is freed.",
        describe_stream(home).text, describe_access(earlier).text, describe_access(later).text);
}

fh_status fh_report_host(const fh_access *copy, fh_source_line host, fh_error *err)
{
    return FH_FAIL(err, FH_ERR_RACE,
                   "NPU data race: the host %s before it had waited for the copy.\n"
                   "  first:  %s\n"
                   "  second: %s by the host, at %s\n"
                   "Cure: between the two, call synchronize() on the stream, or on an event "
                   "recorded after the copy; or copy without non_blocking=True.",
                   copy->writes ? "touched the pinned destination of a download"
                                : "wrote to the pinned source of an upload",
                   describe_access(copy).text, copy->writes ? "read or write" : "write",
                   describe_line(host).text);
}
