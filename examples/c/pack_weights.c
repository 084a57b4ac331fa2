/* Transposes a float32 matrix, casts it to float16 and packs it as FRACTAL_NZ, in one pass. */
#include <foothill/foothill.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 70, COLUMNS = 45 };

static fh_error err;

static void check(fh_status status)
{
    if (status != FH_OK) {
        (void)fprintf(stderr, "%s\n", err.message);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    static float weights[ROWS][COLUMNS];
    for (int i = 0; i < ROWS; i++) {
        for (int j = 0; j < COLUMNS; j++)
            weights[i][j] = (float)(i - j);
    }
    const int64_t shape[] = {COLUMNS, ROWS}, strides[] = {1, COLUMNS};
    const fh_view transposed = {weights, FH_FLOAT32, 2, shape, strides, 0};

    fh_layout layout;
    check(fh_layout_init(&layout, FH_FORMAT_FRACTAL_NZ, fh_dtype_size(FH_FLOAT16), 2, shape, 0,
                         &err));
    void *storage = malloc((size_t)layout.storage_bytes);
    check(fh_pack(storage, &layout, FH_FLOAT16, &transposed, &err));

    /* Read the first row of the transpose straight from its blocks. */
    float row[ROWS];
    const int64_t length[] = {ROWS};
    const fh_tensor dst = {.view = {row, FH_FLOAT32, 1, length, NULL, 0}};
    const fh_tensor src = {{storage, FH_FLOAT16, 1, length, NULL, 0}, storage, &layout};
    check(fh_tensor_copy(&dst, &src, &err));

    printf("%" PRId64 " bytes of %s; row 0 runs from %g to %g\n", layout.storage_bytes,
           fh_format_name(layout.format), row[0], row[ROWS - 1]);
    free(storage);
    return 0;
}
