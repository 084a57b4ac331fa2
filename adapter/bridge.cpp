#include "bridge.hpp"

namespace foothill {
namespace {

void (*card_warning_handler)(const char *) = [](const char *text) { TORCH_WARN(text); };

char *checked_data(const at::Tensor &tensor, Use use)
{
    const c10::Storage &storage = tensor.storage();
    // Asking for mutable data separates a storage that is shared until written.
    void *data = use == Use::Write ? storage.mutable_data() : const_cast<void *>(storage.data());
    TORCH_CHECK(data || tensor.numel() == 0, "A tensor of shape ", tensor.sizes(),
                " has no data: its storage was resized to 0");
    return static_cast<char *>(data);
}

} // namespace

void raise(fh_status status, const fh_error &error)
{
    TORCH_CHECK_WITH(OutOfMemoryError, status != FH_ERR_NO_MEMORY, error.message);
    TORCH_CHECK(false, error.message);
}

c10::DeviceIndex index_of(std::optional<c10::Device> device)
{
    TORCH_CHECK(!device || device->type() == kNpu, "Expected an npu device, but got ", *device);
    const int index = device && device->has_index() ? int{device->index()} : fh_current_device();
    call(fh_device_check, index);
    return static_cast<c10::DeviceIndex>(index);
}

fh_dtype dtype_of(c10::ScalarType type)
{
    static constexpr std::pair<c10::ScalarType, fh_dtype> known[] = {
        {at::kBool, FH_BOOL},
        {at::kChar, FH_INT8},
        {at::kByte, FH_UINT8},
        {at::kShort, FH_INT16},
        {at::kUInt16, FH_UINT16},
        {at::kInt, FH_INT32},
        {at::kUInt32, FH_UINT32},
        {at::kLong, FH_INT64},
        {at::kUInt64, FH_UINT64},
        {at::kFloat8_e4m3fn, FH_FLOAT8_E4M3FN},
        {at::kFloat8_e5m2, FH_FLOAT8_E5M2},
        {at::kHalf, FH_FLOAT16},
        {at::kBFloat16, FH_BFLOAT16},
        {at::kFloat, FH_FLOAT32},
        {at::kDouble, FH_FLOAT64},
        {at::kComplexHalf, FH_COMPLEX32},
        {at::kComplexFloat, FH_COMPLEX64},
        {at::kComplexDouble, FH_COMPLEX128},
    };
    static constexpr auto by_type = [] {
        std::array<fh_dtype, c10::NumScalarTypes> table{};
        table.fill(-1);
        for (const auto &[scalar_type, dtype] : known)
            table[static_cast<size_t>(scalar_type)] = dtype;
        return table;
    }();
    const fh_dtype dtype = by_type[static_cast<size_t>(type)];
    return dtype >= 0 ? dtype : FH_OPAQUE(c10::elementSize(type));
}

fh_view view_of(const at::Tensor &tensor, Use use)
{
    c10::TensorImpl *impl = tensor.unsafeGetTensorImpl();
    char *base = checked_data(tensor, use);
    const auto offset = impl->storage_offset() * static_cast<int64_t>(impl->itemsize());
    return {
        .data = base ? base + offset : nullptr,
        .dtype = dtype_of(tensor.scalar_type()),
        .rank = static_cast<int32_t>(impl->dim()),
        .shape = impl->sizes().data(),
        .strides = impl->strides().data(),
        .flags = static_cast<uint32_t>(impl->is_conj() * FH_VIEW_CONJUGATE |
                                       impl->is_neg() * FH_VIEW_NEGATE),
    };
}

at::DimVector unexpanded_sizes(const at::Tensor &tensor)
{
    at::DimVector sizes(tensor.sizes());
    for (size_t d = 0; d < sizes.size(); d++)
        sizes[d] = tensor.strides()[d] == 0 ? std::min<int64_t>(sizes[d], 1) : sizes[d];
    return sizes;
}

void begin_access(const char *operator_name, const at::Tensor &tensor, Use use)
{
    const fh_stream stream = fh_current_stream(tensor.device().index());
    call(fh_stream_take_turn, stream);
    checked_data(tensor, use);
    if (operator_name && fh_sanitizer_enabled()) {
        const fh_view view = view_of(tensor, use);
        call(fh_sanitizer_access, stream, operator_name, &view, use == Use::Write);
    }
}

void warn_card(const char *text)
{
    if (text)
        card_warning_handler(text);
}

void set_card_warning_handler(void (*handler)(const char *text))
{
    card_warning_handler = handler;
}

} // namespace foothill
