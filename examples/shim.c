/*
 * Uses the npu from plain C, with no Python: multiplies noise by a Hann window on the device, and
 * prints the result. docs/extensions.md shows how to build it.
 */
#include <torch_npu/csrc/inductor/aoti_torch/generated/c_shim_npu.h>

#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 9, CURRENT_DEVICE = -1 };

static void check(AOTITorchError status)
{
    if (status != AOTI_TORCH_SUCCESS) {
        (void)fprintf(stderr, "%s\n", torch_exception_get_what_without_backtrace());
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    const int64_t length = LENGTH, stride = 1;
    int32_t npu = aoti_torch_device_type_privateuse1(), dtype = aoti_torch_dtype_float32();

    /* A null pointer stands for None: here the layout and pin_memory. */
    AtenTensorHandle noise, window, product;
    check(aoti_torch_npu_randn(&length, 1, &dtype, NULL, &npu, CURRENT_DEVICE, NULL, &noise));
    check(aoti_torch_npu_hann_window(length, &dtype, NULL, &npu, CURRENT_DEVICE, NULL, &window));
    check(aoti_torch_npu_mul_Tensor(noise, window, &product));

    AtenTensorHandle on_device[] = {noise, window, product};
    const char *names[] = {"noise", "window", "product"};
    for (int t = 0; t < 3; t++) {
        float values[LENGTH];
        AtenTensorHandle on_host;
        check(aoti_torch_create_tensor_from_blob(values, 1, &length, &stride, 0, dtype,
                                                 aoti_torch_device_type_cpu(), 0, &on_host));
        check(aoti_torch_copy_(on_host, on_device[t], false));
        printf("%-8s", names[t]);
        for (int i = 0; i < LENGTH; i++)
            printf(" %7.4f", values[i]);
        printf("\n");
        check(aoti_torch_delete_tensor_object(on_host));
        check(aoti_torch_delete_tensor_object(on_device[t]));
    }
    return EXIT_SUCCESS;
}
