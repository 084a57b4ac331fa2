/* Casts, one element at a time. */
#ifndef FH_KERNELS_CONVERT_H
#define FH_KERNELS_CONVERT_H

#include <foothill/view.h>

void fh_convert_element(void *dst, fh_dtype to, const void *src, fh_dtype from, uint32_t flags);

#endif
