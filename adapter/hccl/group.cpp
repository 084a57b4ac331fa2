// torch_npu._C._distributed_c10d: the hccl backend, which hands every collective to Gloo.
#include "work.hpp"

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/utils/pybind.h>

namespace foothill {
namespace {

using TensorLists = std::vector<Tensors>;

template <class T> const T &only(const std::vector<T> &operands)
{
    TORCH_CHECK_VALUE(operands.size() == 1, "hccl takes one operand a rank, not ", operands.size());
    return operands[0];
}

at::ScalarType common_type(const Tensors &first, const Tensors &second)
{
    std::optional<at::ScalarType> type;
    for (const Tensors *tensors : {&first, &second}) {
        for (const at::Tensor &tensor : *tensors) {
            if (!tensor.defined())
                continue;
            TORCH_CHECK_TYPE(!type || tensor.scalar_type() == type, "hccl needs one dtype for a ",
                             "collective's tensors, not ", *type, " and ", tensor.scalar_type());
            type = tensor.scalar_type();
        }
    }
    return type.value();
}

void check_same_count(const at::Tensor &output, const at::Tensor &input)
{
    TORCH_CHECK_VALUE(output.numel() == input.numel(), "this rank's own part has shape ",
                      input.sizes(), " in the input, but ", output.sizes(), " in the output");
}

// Narrow types are added in a wider one, which Gloo has, and rounded once.
at::ScalarType reduction_type(at::ScalarType type, const c10d::ReduceOp &op)
{
    using Op = c10d::ReduceOp;
    TORCH_CHECK_NOT_IMPLEMENTED(op != Op::PREMUL_SUM, "hccl has no PREMUL_SUM");
    if (type == at::kDouble || op == Op::BAND || op == Op::BOR || op == Op::BXOR)
        warn_card(FH_LIMIT_HCCL_REDUCTION);
    if (at::elementSize(type) >= sizeof(float))
        return type;
    return at::isFloatingType(type) ? at::kFloat : at::kInt;
}

class ProcessGroupHCCL : public c10d::Backend {
public:
    struct Options : Backend::Options {
        Options() : Backend::Options("hccl") {}
    };

    explicit ProcessGroupHCCL(c10::intrusive_ptr<Backend> gloo)
        : Backend(gloo->getRank(), gloo->getSize()), gloo_(std::move(gloo))
    {
    }

    // NOLINTNEXTLINE(bugprone-exception-escape): pybind11 throws only while it first sets itself up
    ~ProcessGroupHCCL() override
    {
        // Gloo joins its threads here, and they may be running a future's Python callback.
        std::optional<py::gil_scoped_release> released;
        if (Py_IsInitialized() && PyGILState_Check())
            released.emplace();
        gloo_.reset();
    }

    const std::string getBackendName() const override { return "hccl"; }
    void setTimeout(std::chrono::milliseconds timeout) override { gloo_->setTimeout(timeout); }
    void setSequenceNumberForGroup() override { gloo_->setSequenceNumberForGroup(); }
    uint64_t getSequenceNumberForGroup() override { return gloo_->getSequenceNumberForGroup(); }

    void startCoalescing() override { batch_ = c10::make_intrusive<Batch>(); }
    WorkPtr endCoalescing() override { return std::exchange(batch_, {}); }

    WorkPtr barrier(const c10d::BarrierOptions &options) override
    {
        return gloo_->barrier(options);
    }

    WorkPtr broadcast(Tensors &tensors, const c10d::BroadcastOptions &options) override
    {
        Staged staged(tensors, only(tensors).scalar_type());
        const bool root = is_root(options.rootRank);
        Tensors bytes{(root ? staged.download() : staged).bytes()};
        Step step{gloo_->broadcast(bytes, options)};
        if (!root)
            step.deliver = [staged] { staged.upload(); };
        return collective({step}, tensors);
    }

    WorkPtr allreduce(Tensors &tensors, const c10d::AllreduceOptions &options) override
    {
        return collective({combine(only(tensors), tensors, 0, options)}, tensors);
    }

    WorkPtr allreduce_coalesced(Tensors &tensors,
                                const c10d::AllreduceCoalescedOptions &options) override
    {
        return pairwise(tensors, tensors, [&](const at::Tensor &output, const at::Tensor &input) {
            return combine(output, {input}, 0, options);
        });
    }

    WorkPtr reduce(Tensors &tensors, const c10d::ReduceOptions &options) override
    {
        const bool root = is_root(options.rootRank);
        const Step step = combine(only(tensors), tensors, 0, options);
        return collective({root ? step : Step{step.work}}, tensors);
    }

    WorkPtr reduce_scatter(Tensors &outputs, TensorLists &inputs,
                           const c10d::ReduceScatterOptions &options) override
    {
        return collective({combine(only(outputs), per_rank(only(inputs)), rank_, options)},
                          outputs);
    }

    WorkPtr _reduce_scatter_base(at::Tensor &output, at::Tensor &input,
                                 const c10d::ReduceScatterOptions &options) override
    {
        Tensors outputs{output};
        Tensors inputs{input};
        return reduce_scatter_tensor_coalesced(outputs, inputs, options);
    }

    WorkPtr reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                            const c10d::ReduceScatterOptions &options) override
    {
        return pairwise(outputs, inputs, [&](const at::Tensor &output, const at::Tensor &input) {
            check_one_part_a_rank(input, output);
            return combine(output, input.reshape({size_, output.numel()}).unbind(), rank_, options);
        });
    }

    WorkPtr allgather(TensorLists &outputs, Tensors &inputs,
                      const c10d::AllgatherOptions &options) override
    {
        return alltoall(only(outputs), Tensors(size_, only(inputs)), options.timeout);
    }

    WorkPtr _allgather_base(at::Tensor &output, at::Tensor &input,
                            const c10d::AllgatherOptions &options) override
    {
        Tensors outputs{output};
        Tensors inputs{input};
        return allgather_into_tensor_coalesced(outputs, inputs, options);
    }

    WorkPtr allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                            const c10d::AllgatherOptions &options) override
    {
        return pairwise(outputs, inputs, [&](const at::Tensor &output, const at::Tensor &input) {
            check_one_part_a_rank(output, input);
            const Staged received({output}, common_type({output}, {input}));
            at::Tensor to = received.bytes();
            at::Tensor from = Staged({input}, input.scalar_type()).download().bytes();
            return Step{gloo_->_allgather_base(to, from, options),
                        [received] { received.upload(); }};
        });
    }

    WorkPtr gather(TensorLists &outputs, Tensors &inputs,
                   const c10d::GatherOptions &options) override
    {
        return alltoall(is_root(options.rootRank) ? only(outputs) : Tensors(size_),
                        at_root(only(inputs), options.rootRank), options.timeout);
    }

    WorkPtr scatter(Tensors &outputs, TensorLists &inputs,
                    const c10d::ScatterOptions &options) override
    {
        const Tensors sent = is_root(options.rootRank) ? only(inputs) : Tensors(size_);
        return alltoall(at_root(only(outputs), options.rootRank), sent, options.timeout);
    }

    WorkPtr alltoall(Tensors &outputs, Tensors &inputs,
                     const c10d::AllToAllOptions &options) override
    {
        return alltoall(outputs, inputs, options.timeout);
    }

    WorkPtr alltoall_base(at::Tensor &output, at::Tensor &input, std::vector<int64_t> &output_rows,
                          std::vector<int64_t> &input_rows,
                          const c10d::AllToAllOptions &options) override
    {
        const auto split = [this](const at::Tensor &tensor, const std::vector<int64_t> &rows) {
            c10d::checkSplitSizes(rows, tensor, size_);
            return rows.empty() ? tensor.tensor_split(size_) : tensor.split_with_sizes(rows);
        };
        const at::AutoDispatchBelowADInplaceOrView no_autograd;
        return collective(
            {exchange(split(output, output_rows), split(input, input_rows), options.timeout)},
            {output});
    }

    WorkPtr send(Tensors &tensors, int peer, int tag) override
    {
        Tensors bytes{Staged(tensors, only(tensors).scalar_type()).download().bytes()};
        return begun<Message>(Step{gloo_->send(bytes, checked_peer(peer), tag)});
    }

    WorkPtr recv(Tensors &tensors, int peer, int tag) override
    {
        const Staged staged(tensors, only(tensors).scalar_type());
        Tensors bytes{staged.bytes()};
        return begun<Message>(
            Step{gloo_->recv(bytes, checked_peer(peer), tag), [staged] { staged.upload(); }});
    }

private:
    template <class Kind, class... Arguments> WorkPtr begun(Arguments &&...arguments)
    {
        WorkPtr work = c10::make_intrusive<Kind>(std::forward<Arguments>(arguments)...);
        if (batch_)
            batch_->add(work);
        return work;
    }

    WorkPtr collective(std::vector<Step> steps, const Tensors &results)
    {
        return begun<Collective>(std::move(steps), results);
    }

    // Reduces the inputs over the ranks, and gives the output the one at this index.
    template <class Given>
    Step combine(const at::Tensor &output, const Tensors &inputs, size_t index, const Given &given)
    {
        check_same_count(output, inputs[index]);
        Staged staged(inputs, reduction_type(common_type({output}, inputs), given.reduceOp));
        const bool average = given.reduceOp == c10d::ReduceOp::AVG;
        c10d::AllreduceOptions options;
        options.reduceOp = average ? c10d::ReduceOp(c10d::ReduceOp::SUM) : given.reduceOp;
        options.timeout = given.timeout;
        Tensors values{staged.download().host()};
        return {gloo_->allreduce(values, options),
                [staged, index, average, ranks = size_, output = output.tensor_data()] {
                    const c10::InferenceMode may_write_any_tensor;
                    if (average && staged.host().is_floating_point())
                        staged.host().div_(ranks);
                    else if (average)
                        staged.host().div_(ranks, "trunc");
                    staged.upload(index, output);
                }};
    }

    // Sends each rank its input and receives its output. Their sizes may differ by rank.
    Step exchange(const Tensors &outputs, const Tensors &inputs, std::chrono::milliseconds timeout)
    {
        const at::ScalarType type = common_type(per_rank(outputs), per_rank(inputs));
        if (outputs[rank_].defined())
            check_same_count(outputs[rank_], inputs[rank_]);
        const Staged received(outputs, type);
        Staged sent(inputs, type);
        at::Tensor to = received.bytes();
        at::Tensor from = sent.download().bytes();
        std::vector<int64_t> to_counts = received.byte_counts();
        std::vector<int64_t> from_counts = sent.byte_counts();
        return {gloo_->alltoall_base(to, from, to_counts, from_counts, {.timeout = timeout}),
                [received] { received.upload(); }};
    }

    WorkPtr alltoall(Tensors outputs, const Tensors &inputs, std::chrono::milliseconds timeout)
    {
        const Step step = exchange(outputs, inputs, timeout);
        std::erase_if(outputs, [](const at::Tensor &output) { return !output.defined(); });
        return collective({step}, outputs);
    }

    template <class Begin>
    WorkPtr pairwise(const Tensors &outputs, const Tensors &inputs, Begin begin)
    {
        TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "hccl needs an output for each input");
        const at::AutoDispatchBelowADInplaceOrView no_autograd;
        std::vector<Step> steps;
        steps.reserve(inputs.size());
        for (size_t i = 0; i < inputs.size(); i++)
            steps.push_back(begin(outputs[i], inputs[i]));
        return collective(std::move(steps), outputs);
    }

    const Tensors &per_rank(const Tensors &tensors) const
    {
        TORCH_CHECK_VALUE(std::ssize(tensors) == size_, "expected a tensor for each of ", size_,
                          " ranks, not ", tensors.size());
        return tensors;
    }

    void check_one_part_a_rank(const at::Tensor &whole, const at::Tensor &part) const
    {
        TORCH_CHECK_VALUE(whole.numel() == part.numel() * size_, "a tensor of shape ",
                          whole.sizes(), " does not hold ", size_, " of shape ", part.sizes());
    }

    bool is_root(int64_t root) const
    {
        TORCH_CHECK_VALUE(root >= 0 && root < size_, "no rank ", root, " in a group of ", size_);
        return root == rank_;
    }

    int checked_peer(int peer) const
    {
        TORCH_CHECK_VALUE(!is_root(peer), "a rank cannot exchange messages with itself");
        return peer;
    }

    Tensors at_root(const at::Tensor &tensor, int64_t root) const
    {
        Tensors tensors(size_);
        tensors.at(root) = tensor;
        return tensors;
    }

    c10::intrusive_ptr<Backend> gloo_;
    c10::intrusive_ptr<Batch> batch_;
};

} // namespace
} // namespace foothill

PYBIND11_MODULE(_distributed_c10d, module)
{
    using foothill::ProcessGroupHCCL;
    using Options = ProcessGroupHCCL::Options;
    const py::object backend = py::module_::import("torch._C._distributed_c10d").attr("Backend");
    py::class_<ProcessGroupHCCL, c10::intrusive_ptr<ProcessGroupHCCL>> group(
        module, "ProcessGroupHCCL", backend);
    // Any attribute can be set: those of a card, such as hccl_config, only tune its transport.
    py::class_<Options, c10::intrusive_ptr<Options>>(group, "Options", backend.attr("Options"),
                                                     py::dynamic_attr())
        .def(py::init());
    group.def(py::init<c10::intrusive_ptr<c10d::Backend>>(), py::arg("gloo"));
}
