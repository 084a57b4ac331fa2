// The handles of collectives and messages that are under way.
#pragma once

#include "staged.hpp"

#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include <algorithm>

namespace foothill {

using WorkPtr = c10::intrusive_ptr<c10d::Work>;
using Future = c10::ivalue::Future;

// One call of Gloo's, and what then brings its result to the device.
struct Step {
    WorkPtr work;
    std::function<void()> deliver = [] {};
};

// Results arrive by themselves, on the stream that was current when the collective began.
class Collective : public c10d::Work {
public:
    Collective(std::vector<Step> steps, const Tensors &results)
    {
        std::optional<c10::Stream> stream;
        for (const at::Tensor &result : results) {
            results_.push_back(result.tensor_data());
            stream = c10::impl::VirtualGuardImpl(kNpu).getStream(result.device());
        }
        const auto type = c10::ListType::ofTensors();
        c10::List<c10::intrusive_ptr<Future>> futures(c10::FutureType::create(type));
        std::vector<std::function<void()>> deliveries;
        for (Step &step : steps) {
            futures.push_back(step.work->getFuture());
            works_.push_back(step.work);
            deliveries.push_back(std::move(step.deliver));
        }
        future_ = c10::collectAll(futures)->then(
            [deliveries = std::move(deliveries), stream, results = results_](Future &all) {
                all.waitAndThrow();
                const c10::OptionalStreamGuard guard(stream);
                for (const auto &deliver : deliveries)
                    deliver();
                return c10::IValue(results);
            },
            type);
    }

    bool wait(std::chrono::milliseconds timeout) override
    {
        for (const WorkPtr &work : works_)
            work->wait(timeout);
        future_->waitAndThrow();
        return true;
    }

    bool isCompleted() override { return future_->completed(); }
    bool isSuccess() const override { return !future_->hasError(); }
    std::exception_ptr exception() const override { return future_->exception_ptr(); }
    Tensors result() override { return results_; }
    c10::intrusive_ptr<Future> getFuture() override { return future_; }

private:
    Tensors results_;
    std::vector<WorkPtr> works_;
    c10::intrusive_ptr<Future> future_;
};

// Gloo's sends and receives have no future, so a message arrives when it is waited for.
class Message : public c10d::Work {
public:
    explicit Message(Step step) : step_(std::move(step)) {}

    bool wait(std::chrono::milliseconds timeout) override
    {
        if (!isCompleted()) {
            step_.work->wait(timeout);
            step_.deliver();
            finish();
        }
        return true;
    }

private:
    Step step_;
};

// All that was begun between startCoalescing and endCoalescing.
class Batch : public c10d::Work {
public:
    void add(WorkPtr work) { works_.push_back(std::move(work)); }

    bool wait(std::chrono::milliseconds timeout) override
    {
        return std::ranges::all_of(works_,
                                   [&](const WorkPtr &work) { return work->wait(timeout); });
    }

    bool isCompleted() override
    {
        return std::ranges::all_of(works_, [](const WorkPtr &work) { return work->isCompleted(); });
    }

private:
    std::vector<WorkPtr> works_;
};

} // namespace foothill
