#include "format/cut.h"

#include <stdlib.h>
#include <string.h>

/* Appends a digit, in place of the one before if storage has the two in the image's order. */
static void add_digit(fh_image_map *map, int64_t divisor, int64_t pitch)
{
    if (map->digit_count) {
        const int64_t outer_divisor = map->digit[map->digit_count - 1].divisor;
        const int64_t outer_pitch = map->digit[map->digit_count - 1].pitch;
        if (outer_divisor % divisor == 0 && outer_divisor / divisor * pitch == outer_pitch)
            map->digit_count--;
    }
    map->digit[map->digit_count].divisor = divisor;
    map->digit[map->digit_count++].pitch = pitch;
}

void fh_image_map_init(fh_image_map *map, const fh_layout *layout)
{
    map->blocked = layout != NULL;
    if (!layout)
        return;
    fh_geometry geometry;
    fh_geometry_of(layout, &geometry);
    const int64_t *size = geometry.size;
    const int64_t *pitch = geometry.pitch;
    map->digit_count = 0;
    map->image_bytes = layout->image_bytes;
    int64_t stride = layout->image_bytes;
    for (const uint8_t *axis = geometry.spec->image; *axis; axis++) {
        if (size[*axis] < 2)
            continue;
        stride /= size[*axis];
        if (pitch[*axis]) {
            add_digit(map, stride, pitch[*axis]);
        } else {
            if (size[FH_AXIS_C1] > 1)
                add_digit(map, stride * size[FH_AXIS_C0], pitch[FH_AXIS_C1]);
            if (size[FH_AXIS_C0] > 1)
                add_digit(map, stride, pitch[FH_AXIS_C0]);
        }
    }
    /* What the last division leaves is added as it is. */
    if (map->digit_count &&
        map->digit[map->digit_count - 1].divisor == map->digit[map->digit_count - 1].pitch)
        map->digit_count--;
}

int64_t fh_image_map_offset(const fh_image_map *map, int64_t in_image)
{
    int64_t offset = 0;
    for (int32_t i = 0; map->blocked && i < map->digit_count; i++) {
        offset += in_image / map->digit[i].divisor * map->digit[i].pitch;
        in_image %= map->digit[i].divisor;
    }
    return offset + in_image;
}

void fh_cut_box_append(fh_cut_box *box, int64_t size, int64_t dst_stride, int64_t src_stride)
{
    if (size == 1)
        return;
    box->dim[box->rank].size = size;
    box->dim[box->rank].stride[FH_DST] = dst_stride;
    box->dim[box->rank++].stride[FH_SRC] = src_stride;
}

static void remove_dim(fh_cut_box *box, int32_t d)
{
    box->rank--;
    memmove(&box->dim[d], &box->dim[d + 1], (size_t)(box->rank - d) * sizeof box->dim[0]);
}

static bool continues(const fh_cut_box *box, int32_t outer, int32_t inner)
{
    for (int side = 0; side < FH_SIDES; side++) {
        int64_t next;
        if (__builtin_mul_overflow(box->dim[inner].size, box->dim[inner].stride[side], &next) ||
            next != box->dim[outer].stride[side])
            return false;
    }
    return outer != inner;
}

void fh_cut_box_join(fh_cut_box *box)
{
    for (int32_t outer = box->rank - 1; outer >= 0; outer--) {
        for (int32_t inner = 0; inner < box->rank; inner++) {
            if (continues(box, outer, inner)) {
                box->dim[inner].size *= box->dim[outer].size;
                remove_dim(box, outer);
                break;
            }
        }
    }
}

static void copy_box(fh_cut_box *to, const fh_cut_box *from)
{
    memcpy(to, from, offsetof(fh_cut_box, dim) + (size_t)from->rank * sizeof from->dim[0]);
}

static void advance(fh_cut_box *box, int32_t d, int64_t steps)
{
    for (int side = 0; side < FH_SIDES; side++)
        box->offset[side] += steps * box->dim[d].stride[side];
}

static void resize(fh_cut_box *box, int32_t d, int64_t size)
{
    box->dim[d].size = size;
    if (size == 1)
        remove_dim(box, d);
}

static void reverse(fh_cut_box *box, int32_t d)
{
    advance(box, d, box->dim[d].size - 1);
    for (int side = 0; side < FH_SIDES; side++)
        box->dim[d].stride[side] = -box->dim[d].stride[side];
}

/* A quantity that is linear over a box. */
typedef struct {
    int64_t first;
    int64_t step[FH_MAX_RANK];
} linear;

/* Where a quantity leaves the range from 0 to limit - 1, and how to cut the box there. */
typedef struct {
    int64_t low, high, limit;
    bool repeats; /* the quantity is a remainder of division by limit */
    int32_t dim;  /* along which it grows fastest */
    int64_t step;
} crossing;

static bool crosses(const fh_cut_box *box, const linear *value, int64_t limit, crossing *found)
{
    *found = (crossing){.low = value->first, .high = value->first, .limit = limit};
    for (int32_t d = 0; d < box->rank; d++) {
        const int64_t step = value->step[d];
        *(step < 0 ? &found->low : &found->high) += (box->dim[d].size - 1) * step;
        if (llabs(step) > llabs(found->step)) {
            found->dim = d;
            found->step = step;
        }
    }
    return found->low < 0 || found->high >= limit;
}

/* Leaves the remainder in value, as if it never wrapped. */
static void divide(const fh_cut_box *box, linear *value, int64_t divisor, linear *quotient)
{
    quotient->first = value->first < divisor ? 0 : value->first / divisor;
    value->first -= quotient->first * divisor;
    for (int32_t d = 0; d < box->rank; d++) {
        const int64_t step = value->step[d];
        int64_t whole = llabs(step) < divisor ? 0 : step / divisor;
        const int64_t rest = llabs(step - whole * divisor);
        /* A step just short of the divisor wraps far less often as a small step backwards. */
        if (rest > divisor / 2 && (box->dim[d].size - 1) * rest >= divisor)
            whole += step < 0 ? -1 : 1;
        quotient->step[d] = whole;
        value->step[d] = step - whole * divisor;
    }
}

typedef enum { IN_STORAGE, PAST_IMAGE, NEEDS_CUT } placement;

/* Rewrites one side of piece from offsets in the image to offsets in storage. */
static placement place(fh_cut_box *piece, int side, const fh_image_map *map, crossing *found)
{
    if (!map->blocked)
        return IN_STORAGE;
    linear rest;
    rest.first = piece->offset[side];
    piece->offset[side] = 0;
    for (int32_t d = 0; d < piece->rank; d++) {
        rest.step[d] = piece->dim[d].stride[side];
        piece->dim[d].stride[side] = 0;
    }
    if (crosses(piece, &rest, map->image_bytes, found))
        return found->low >= map->image_bytes ? PAST_IMAGE : NEEDS_CUT;

    for (int32_t i = 0; i < map->digit_count; i++) {
        linear digit;
        divide(piece, &rest, map->digit[i].divisor, &digit);
        if (crosses(piece, &rest, map->digit[i].divisor, found)) {
            found->repeats = true;
            return NEEDS_CUT;
        }
        piece->offset[side] += digit.first * map->digit[i].pitch;
        for (int32_t d = 0; d < piece->rank; d++)
            piece->dim[d].stride[side] += digit.step[d] * map->digit[i].pitch;
    }
    piece->offset[side] += rest.first;
    for (int32_t d = 0; d < piece->rank; d++)
        piece->dim[d].stride[side] += rest.step[d];
    return IN_STORAGE;
}

/* How many indices of the crossing's dimension come before it; 0 if the very first has it. */
static int64_t indices_before(const fh_cut_box *box, const crossing *at)
{
    const int64_t travel = (box->dim[at->dim].size - 1) * at->step;
    const int64_t low = at->step < 0 ? at->low - travel : at->low;
    const int64_t high = at->step > 0 ? at->high - travel : at->high;
    if (low < 0 || high >= at->limit)
        return 0;
    return (at->step > 0 ? at->limit - 1 - high : low) / llabs(at->step) + 1;
}

/* Moves the start of box to front. Returns false if that was all of it. */
static bool cut_front(fh_cut_box *box, crossing *at, fh_cut_box *front)
{
    const int32_t d = at->dim;
    const int64_t size = box->dim[d].size;
    if (!at->repeats && at->step < 0) { /* what lies past the image then comes last, in one piece */
        reverse(box, d);
        at->step = -at->step;
    }
    const int64_t before = indices_before(box, at);
    const int64_t period = at->repeats ? at->limit / fh_gcd(at->limit, llabs(at->step)) : size;
    /* Where a period has a single crossing, it is worth starting the fold just after it. */
    const bool starts_late = before % period != 0 && at->limit % at->step == 0;
    int64_t taken = before ? before : 1;

    copy_box(front, box);
    if (size / 2 >= period && !starts_late) {
        taken = size - size % period;
        front->dim[d].size = period;
        fh_cut_box_append(front, size / period, period * box->dim[d].stride[FH_DST],
                          period * box->dim[d].stride[FH_SRC]);
    } else {
        resize(front, d, taken);
    }
    if (taken == size)
        return false;
    advance(box, d, taken);
    resize(box, d, size - taken);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level settles one digit or removes one dimension */
void fh_cut(fh_cut_box *box, const fh_image_map maps[FH_SIDES], fh_piece_fn *take, void *context)
{
    for (bool more = true; more;) {
        fh_cut_box piece;
        crossing at;
        copy_box(&piece, box);
        placement where = place(&piece, FH_DST, &maps[FH_DST], &at);
        if (where == PAST_IMAGE)
            return;
        if (where == IN_STORAGE)
            where = place(&piece, FH_SRC, &maps[FH_SRC], &at);
        if (where != NEEDS_CUT) {
            take(&piece, where == PAST_IMAGE, context);
            return;
        }
        more = cut_front(box, &at, &piece);
        fh_cut(&piece, maps, take, context);
    }
}
