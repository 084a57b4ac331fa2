// The operators that pack int4 weights eight to a word, and unpack them.
#include "bridge.hpp"
#include "storage.hpp"

#include <torch/library.h>

namespace foothill {
namespace {

constexpr int64_t kValuesPerWord = 8;

// The tensor's values in row-major order, ready for this thread to read.
at::Tensor plain_words(const char *function, const at::Tensor &tensor)
{
    TORCH_CHECK(tensor.scalar_type() == at::kInt && tensor.dim() >= 1, function,
                " needs an int32 tensor of rank 1 or more, but got ", tensor.dtype(), " of shape ",
                tensor.sizes());
    const BaseFormatsOnly scope;
    at::Tensor plain =
        is_blocked(tensor) ? tensor.clone(at::MemoryFormat::Contiguous) : tensor.contiguous();
    begin_access(function, plain, Use::Read);
    return plain;
}

at::Tensor words_like(const char *function, const at::Tensor &like, int64_t last_size)
{
    at::DimVector sizes(like.sizes());
    sizes.back() = last_size;
    at::Tensor result = empty_plain(sizes, at::kInt, like.device().index());
    begin_access(function, result, Use::Write);
    return result;
}

at::Tensor pack(const at::Tensor &weight, int64_t /*inner_k_tiles: a card ignores it too*/)
{
    constexpr const char *name = "npu_convert_weight_to_int4pack";
    TORCH_CHECK((weight.dim() == 2 || weight.dim() == 3) && weight.size(-1) % kValuesPerWord == 0,
                name, " needs rank 2 or 3 and a last size that is a multiple of 8, but got ",
                weight.sizes());
    const at::Tensor values = plain_words(name, weight);
    at::Tensor words = words_like(name, values, values.size(-1) / kValuesPerWord);
    bool in_range = false;
    call(fh_int4_pack, words.mutable_data_ptr<int32_t>(), values.const_data_ptr<int32_t>(),
         words.numel(), &in_range);
    TORCH_CHECK(in_range, name, " needs values from -8 to 7");

    const fh_layout *blocked = blocked_layout_of(weight.storage());
    if (!blocked || fh_format_base(blocked->format) != FH_FORMAT_ND)
        return words;
    fh_layout tiles;
    call(fh_layout_init, &tiles, FH_FORMAT_FRACTAL_NZ, sizeof(int32_t),
         static_cast<int32_t>(words.dim()), words.sizes().data(), /*c0=*/8);
    return packed(tiles, words);
}

at::Tensor unpack(const at::Tensor &packed_words)
{
    constexpr const char *name = "_unpack_int4";
    const at::Tensor words = plain_words(name, packed_words);
    const at::Tensor values = words_like(name, words, words.size(-1) * kValuesPerWord);
    call(fh_int4_unpack, values.mutable_data_ptr<int32_t>(), words.const_data_ptr<int32_t>(),
         words.numel());
    return values.to(at::kChar);
}

at::Tensor shape_only(const at::Tensor &like, c10::SymInt last_size, c10::ScalarType dtype)
{
    at::SymDimVector sizes(like.sym_sizes());
    sizes.back() = std::move(last_size);
    return like.new_empty_symint(sizes, dtype);
}

} // namespace

TORCH_LIBRARY_FRAGMENT(npu, npu)
{
    using c10::DispatchKey;
    npu.def("npu_convert_weight_to_int4pack(Tensor weight, int inner_k_tiles=0) -> Tensor");
    npu.impl("npu_convert_weight_to_int4pack", DispatchKey::PrivateUse1, TORCH_FN(pack));
    npu.impl("npu_convert_weight_to_int4pack", DispatchKey::Meta,
             [](const at::Tensor &weight, int64_t /*inner_k_tiles*/) {
                 return shape_only(weight, weight.sym_size(-1) / kValuesPerWord, at::kInt);
             });
    npu.def("_unpack_int4(Tensor packed) -> Tensor");
    npu.impl("_unpack_int4", DispatchKey::PrivateUse1, TORCH_FN(unpack));
    npu.impl("_unpack_int4", DispatchKey::Meta, [](const at::Tensor &words) {
        return shape_only(words, words.sym_size(-1) * kValuesPerWord, at::kChar);
    });
}

} // namespace foothill
