#include "kernels/convert.h"

#include "core/dtype.h"

#include <foothill/view.h>

#include <string.h>

/* Between steps, a chunk of items waits in a buffer of this many bytes. */
enum { CHUNK_BYTES = 1024 };

typedef struct {
    fh_converter *converter;
    const fh_cast_kernels *kernels;
} route;

static void add_step(route r, fh_cast_fn *run, int values, fh_dtype result)
{
    fh_converter *c = r.converter;
    c->steps[c->step_count].run = run;
    c->steps[c->step_count++].values = values;
    const int fitting = CHUNK_BYTES >> __builtin_ctz((unsigned)(values * fh_dtypes[result].size));
    c->chunk = fitting < c->chunk ? fitting : c->chunk;
}

static bool is_integer(fh_dtype dtype)
{
    return fh_dtypes[dtype].kind == FH_KIND_INTEGER;
}

static fh_dtype with_sign(fh_dtype dtype)
{
    return is_integer(dtype) ? FH_INT8 + 2 * __builtin_ctz(fh_dtypes[dtype].size) : dtype;
}

/* Where to stop on the way. PyTorch too makes small floats from float32, rounding twice. */
static fh_dtype stopover(fh_dtype to, fh_dtype from)
{
    if (is_integer(to) && from == FH_BOOL)
        return FH_UINT8;
    return is_integer(to) && from == FH_FLOAT64 ? FH_INT32 : FH_FLOAT32;
}

static void add_real_cast(route r, fh_dtype to, fh_dtype from, int values)
{
    if (with_sign(to) == with_sign(from))
        return;
    fh_cast_fn *run = r.kernels->direct[to][from];
    if (!run)
        run = r.kernels->direct[with_sign(to)][from];
    if (run) {
        add_step(r, run, values, to);
        return;
    }
    add_real_cast(r, stopover(to, from), from, values);
    add_real_cast(r, to, stopover(to, from), values);
}

static void add_cast(route r, fh_dtype to, fh_dtype from)
{
    const fh_dtype real_to = fh_dtypes[to].real, real_from = fh_dtypes[from].real;
    if (fh_is_complex(from) && fh_is_complex(to)) {
        add_real_cast(r, real_to, real_from, 2);
    } else if (fh_is_complex(from) && to == FH_BOOL) {
        add_real_cast(r, FH_BOOL, real_from, 2);
        add_real_cast(r, FH_BOOL, FH_UINT16, 1);
    } else {
        add_real_cast(r, real_from, from, 1);
        add_real_cast(r, real_to, real_from, 1);
        add_real_cast(r, to, real_to, 1);
    }
}

void fh_converter_init(fh_converter *converter, fh_cast cast)
{
    converter->dst_size = fh_item_size(cast.dst);
    converter->src_size = fh_item_size(cast.src);
    converter->step_count = 0;
    converter->chunk = CHUNK_BYTES;
    if (cast.dst == cast.src && !cast.flags)
        return;
    const route r = {converter, FH_ISA_PICK(fh_cast_kernels)};
    if (cast.dst != cast.src)
        add_cast(r, cast.dst, cast.src);
    if (cast.flags & FH_VIEW_NEGATE) {
        const fh_dtype real = with_sign(fh_dtypes[cast.dst].real);
        add_step(r, r.kernels->negate[real], fh_is_complex(cast.dst) ? 2 : 1, real);
    }
    if ((cast.flags & FH_VIEW_CONJUGATE) && fh_is_complex(cast.dst))
        add_step(r, r.kernels->conjugate[cast.dst], 1, cast.dst);
}

static void run_steps(const fh_converter *c, char *dst, const char *src, int64_t count)
{
    _Alignas(64) char between[2][CHUNK_BYTES];
    for (int i = 0; i < c->step_count; i++) {
        char *out = i == c->step_count - 1 ? dst : between[i % 2];
        c->steps[i].run(out, src, count * c->steps[i].values);
        src = out;
    }
}

/* Makes a whole block of fewer items. */
static void run_short(const fh_converter *c, char *dst, const char *src, int64_t count)
{
    enum { LARGEST_ITEM = 16 };
    _Alignas(64) char in[FH_CAST_BLOCK * LARGEST_ITEM], out[sizeof in];
    memset(in, 0, (size_t)(FH_CAST_BLOCK * c->src_size));
    memcpy(in, src, (size_t)(count * c->src_size));
    run_steps(c, out, in, FH_CAST_BLOCK);
    memcpy(dst, out, (size_t)(count * c->dst_size));
}

void fh_convert_in_chunks(const fh_converter *converter, char *dst, const char *src, int64_t count)
{
    if (converter->step_count == 0) {
        memcpy(dst, src, (size_t)(count * converter->dst_size));
    } else if (count < FH_CAST_BLOCK) {
        run_short(converter, dst, src, count);
    } else {
        for (int64_t next = 0; next < count; next += converter->chunk) {
            const int64_t at = next < count - FH_CAST_BLOCK ? next : count - FH_CAST_BLOCK;
            run_steps(converter, dst + at * converter->dst_size, src + at * converter->src_size,
                      count - at < converter->chunk ? count - at : converter->chunk);
        }
    }
}
