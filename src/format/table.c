/* The table of formats, and their names. */
#include "core/error.h"
#include "format/geometry.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { N = FH_AXIS_N, C, D, H, W, C1, C0, N1, N0 };

/* clang-format off */
#define PLAIN(name) [FH_FORMAT_##name] = {#name, FH_FORMAT_##name, 0, FH_MAX_RANK, 0, 0, {0}, {0}}
#define BLOCKED(name, base, ...) [FH_FORMAT_##name] = {#name, FH_FORMAT_##base, __VA_ARGS__}
#define NZ(name, c0) \
    [FH_FORMAT_##name] = {#name, FH_FORMAT_ND, 2, FH_MAX_RANK, c0, 0, {D, N, C}, {D, C1, N1, N0, C0}}

const fh_format_spec fh_formats[FH_FORMAT_ID_LIMIT] = {
    PLAIN(NCHW),
    PLAIN(NHWC),
    PLAIN(ND),
    PLAIN(NCDHW),
    BLOCKED(NC1HWC0,      NCHW,  1, 4, 0, 0, {N, C, H, W},    {N, C1, H, W, C0}),
    BLOCKED(FRACTAL_Z,    NCHW,  1, 4, 0, 3, {N, C, H, W},    {C1, H, W, N1, N0, C0}),
    BLOCKED(NDHWC,        NCDHW, 5, 5, 0, 0, {N, C, D, H, W}, {N, D, H, W, C}),
    BLOCKED(NDC1HWC0,     NCDHW, 5, 5, 0, 0, {N, C, D, H, W}, {N, D, C1, H, W, C0}),
    BLOCKED(FRACTAL_Z_3D, NCDHW, 5, 5, 0, 4, {N, C, D, H, W}, {D, C1, H, W, N1, N0, C0}),
    NZ(FRACTAL_NZ, 0),
    NZ(FRACTAL_NZ_C0_16, 16),
    NZ(FRACTAL_NZ_C0_32, 32),
    NZ(FRACTAL_NZ_C0_2, 2),
    NZ(FRACTAL_NZ_C0_4, 4),
    NZ(FRACTAL_NZ_C0_8, 8),
};
/* clang-format on */

const char *fh_format_name(fh_format format)
{
    const fh_format_spec *spec = fh_format_spec_of(format);
    return spec ? spec->name : NULL;
}

fh_format fh_format_base(fh_format format)
{
    const fh_format_spec *spec = fh_format_spec_of(format);
    return spec ? spec->base : format;
}

fh_status fh_unknown_format(const char *text, fh_error *err)
{
    char known[512];
    size_t used = 0;
    for (fh_format id = 0; id < FH_FORMAT_ID_LIMIT; id++) {
        if (fh_formats[id].name)
            used += (size_t)snprintf(known + used, sizeof known - used, "%s%s (%d)",
                                     used ? ", " : "", fh_formats[id].name, id);
    }
    return FH_FAIL(err, FH_ERR_FORMAT, "unknown format '%.100s'; the formats are %s", text, known);
}

fh_status fh_format_parse(const char *text, fh_format *format, fh_error *err)
{
    if (!text || !format)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "text and format must not be NULL");
    char *end;
    const long number = strtol(text, &end, 10);
    const bool is_number = end != text && *end == '\0';
    const char *name = strcasecmp(text, "NZ") == 0 ? fh_formats[FH_FORMAT_FRACTAL_NZ].name : text;
    for (fh_format id = 0; id < FH_FORMAT_ID_LIMIT; id++) {
        if (fh_formats[id].name &&
            (is_number ? number == id : strcasecmp(name, fh_formats[id].name) == 0)) {
            *format = id;
            return FH_OK;
        }
    }
    return fh_unknown_format(text, err);
}
