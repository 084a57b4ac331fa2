// A user's extension: the stable ABI only, over the shim's random functions and window.
#include <torch/csrc/stable/device.h>
#include <torch/csrc/stable/generator.h>
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/tensor.h>
#include <torch_npu/csrc/inductor/aoti_torch/generated/c_shim_npu.h>

#include <optional>
#include <string>
#include <vector>

namespace {

using torch::stable::Tensor;

// function is what follows aoti_torch_npu_. Each takes what it needs of the other arguments.
Tensor make(const std::string &function, int64_t low, int64_t high,
            const std::vector<int64_t> &sizes,
            const std::optional<torch::stable::Generator> &given_generator,
            std::optional<torch::headeronly::ScalarType> given_dtype,
            std::optional<torch::stable::Device> given_device)
{
    const int64_t *size = sizes.data();
    const auto rank = static_cast<int64_t>(sizes.size());
    AtenGeneratorHandle handle = given_generator ? given_generator->get() : nullptr;
    AtenGeneratorHandle *generator = handle ? &handle : nullptr;
    int32_t dtype_code = given_dtype ? static_cast<int32_t>(*given_dtype) : 0;
    int32_t device_code = given_device ? static_cast<int32_t>(given_device->type()) : 0;
    int32_t *dtype = given_dtype ? &dtype_code : nullptr;
    int32_t *device = given_device ? &device_code : nullptr;
    const int32_t index = given_device ? given_device->index() : 0;

    AtenTensorHandle result = nullptr;
    const auto run = [&](const char *name, auto shim, auto... leading) {
        if (function == name)
            TORCH_ERROR_CODE_CHECK(
                shim(leading..., dtype, nullptr, device, index, nullptr, &result));
    };
    run("hann_window", aoti_torch_npu_hann_window, high);
    run("rand", aoti_torch_npu_rand, size, rank);
    run("rand_generator", aoti_torch_npu_rand_generator, size, rank, generator);
    run("randn", aoti_torch_npu_randn, size, rank);
    run("randn_generator", aoti_torch_npu_randn_generator, size, rank, generator);
    run("randint", aoti_torch_npu_randint, high, size, rank);
    run("randint_generator", aoti_torch_npu_randint_generator, high, size, rank, generator);
    run("randint_low", aoti_torch_npu_randint_low, low, high, size, rank);
    run("randperm", aoti_torch_npu_randperm, high);
    STD_TORCH_CHECK(result, "no function is called ", function);
    return Tensor(result);
}

void randint_low_out(const Tensor &out, int64_t low, int64_t high,
                     const std::vector<int64_t> &sizes)
{
    TORCH_ERROR_CODE_CHECK(aoti_torch_npu_randint_low_out(out.get(), low, high, sizes.data(),
                                                          static_cast<int64_t>(sizes.size())));
}

} // namespace

STABLE_TORCH_LIBRARY(shim_user, library)
{
    library.def("make(str function, int low, int high, int[] size, Generator? generator, "
                "ScalarType? dtype, Device? device) -> Tensor");
    library.def("randint_low_out(Tensor(a!) out, int low, int high, int[] size) -> ()");
}

STABLE_TORCH_LIBRARY_IMPL(shim_user, CompositeExplicitAutograd, library)
{
    library.impl("make", TORCH_BOX(&make));
    library.impl("randint_low_out", TORCH_BOX(&randint_low_out));
}
