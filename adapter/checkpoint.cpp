// Carries a storage's layout through torch.save and torch.load, in each tensor's metadata.
#include "bridge.hpp"
#include "storage.hpp"

#include <torch/csrc/jit/serialization/pickler_helper.h>

namespace foothill {
namespace {

using Metadata = std::unordered_map<std::string, bool>;

void save_layout(const at::Tensor &tensor, Metadata &metadata)
{
    const fh_layout *layout = layout_of(tensor.storage());
    if (!layout)
        return;
    const auto add = [](const char *key, void *keys) {
        (*static_cast<Metadata *>(keys))[key] = true;
    };
    fh_layout_to_keys(layout, tensor.itemsize(), add, &metadata);
}

void load_layout(const at::Tensor &tensor, Metadata &metadata)
{
    std::vector<const char *> keys;
    keys.reserve(metadata.size());
    for (const auto &entry : metadata)
        keys.push_back(entry.first.c_str());
    fh_layout layout;
    bool found = false;
    call(fh_layout_from_keys, &layout, &found, keys.data(), keys.size(), tensor.itemsize());

    // Every tensor of a storage brings the same keys, and the first has applied them.
    const c10::Storage &storage = tensor.storage();
    if (!found || blocked_layout_of(storage))
        return;
    const auto bytes = static_cast<int64_t>(storage.nbytes());
    const fh_block *block = fh_block_find(storage.data());
    if (block && !fh_layout_is_blocked(&layout)) {
        // Only a label: a checkpoint whose sizes do not fit still has all its values.
        std::ignore = fh_block_describe(block, &layout, nullptr);
        return;
    }
    TORCH_CHECK(layout.image_bytes <= bytes && bytes <= layout.storage_bytes,
                "The checkpoint describes ", layout.image_bytes, " bytes in ",
                fh_format_name(layout.format), ", but holds ", bytes);
    change_layout(storage, layout);
}

[[maybe_unused]] const bool registered =
    (torch::jit::TensorBackendMetaRegistry(kNpu, save_layout, load_layout), true);

} // namespace
} // namespace foothill
