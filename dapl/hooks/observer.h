#pragma once

#include <string>

#include "dapl/hooks/hooks.h"
#include "dapl/hooks/layer.h"
#include "dapl/hooks/objects.h"

namespace dapple::hooks {

// One call, and what came of it.
struct Observation {
    // A poll or a wait that found nothing.
    bool missed() const noexcept;

    const Call& call;
    ObjectPointer subject;     // that of the first argument, or a new IA; null if unknown
    std::optional<Work> work;  // what it posts
    std::string note;          // for the observer, from before() to after()

    // The rest is for after().
    DAT_RETURN status = DAT_SUCCESS;
    Deadline start{};
    Deadline end{};
    ObjectPointer created;
    const DAT_EVENT* event = nullptr;  // that it took
    std::optional<Completion> completion;
    std::optional<Work> completed;
    std::vector<Work> abandoned;  // by a free or a close
};

// Whether the call looks for an event, a trigger or a tagged message.
bool is_poll(CallId id) noexcept;
bool closes_ia(CallId id) noexcept;

// A layer that changes nothing. It times each call, names the objects, and pairs each completion
// with its post.
class Observer : public Layer {
public:
    DAT_RETURN on_call(const Call& call) final;
    void forked() noexcept override { objects_ = {}; }

protected:
    explicit Observer(const Bottom& bottom) : bottom_(bottom) {}
    ~Observer() = default;

    // Both run under state_mutex().
    virtual void before(Observation& seen) = 0;
    virtual void after(const Observation& seen) = 0;

    const Bottom& bottom() const noexcept { return bottom_; }
    const Objects& objects() const noexcept { return objects_; }

private:
    void enter(Observation& seen);
    void leave(Observation& seen);
    void learn(Observation& seen);
    void learn_new_object(Observation& seen);
    void learn_queues(Object& ep_or_srq, bool is_srq) const;
    void learn_event(Observation& seen);

    const Bottom& bottom_;
    Objects objects_;
    std::uint64_t posts_ = 0;
};

}  // namespace dapple::hooks
