#include "copy/workload.h"

#include "core/dtype.h"

/* A value that is broadcast is read from memory only once. */
static fh_traffic traffic_of(const fh_box *box, fh_cast cast)
{
    if (fh_box_is_empty(box))
        return (fh_traffic){0, 0};
    fh_traffic traffic = {box->src ? fh_item_size(cast.src) : 0, fh_item_size(cast.dst)};
    for (int32_t d = 0; d < box->rank; d++) {
        traffic.read *= box->dims[d].src_stride ? box->dims[d].size : 1;
        traffic.written *= box->dims[d].size + (d == box->rank - 1 ? box->padding : 0);
    }
    return traffic;
}

fh_workload fh_workload_of(const fh_box *boxes, size_t count, fh_cast cast)
{
    fh_traffic total = {0, 0};
    for (const fh_box *box = boxes; box < boxes + count; box++) {
        const fh_traffic traffic = traffic_of(box, cast);
        total = (fh_traffic){total.read + traffic.read, total.written + traffic.written};
    }
    return (fh_workload){total, fh_effort_of(total.read + total.written, cast)};
}
