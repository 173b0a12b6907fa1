#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

namespace dapple::verbs {

// A work queue, as its completion queue sees it.
class CqeHandler {
public:
    // Under the domain's lock.
    virtual void complete(const ibv_wc& cqe) noexcept = 0;

protected:
    ~CqeHandler() = default;
};

// Whether a work queue has nothing special to do for its next success. One comparison tests both
// that and the CQE's status.
class Routine {
public:
    explicit Routine(bool is_routine) noexcept { set(is_routine); }

    void set(bool is_routine) noexcept {
        status_ = is_routine ? unsigned{IBV_WC_SUCCESS} : kNoStatus;
    }
    bool admits(const ibv_wc& cqe) const noexcept { return cqe.status == status_; }

private:
    static constexpr unsigned kNoStatus = ~0U;

    unsigned status_;
};

// Every wr_id is the address of one of these, plus a kind in its low bits.
struct WrContext {
    // A poll knows the handler's type from this, and can do without the virtual call.
    enum class Kind : std::uint8_t {
        other,
        receive,        // of a ReceiveQueue
        plain_request,  // a send or write of a SendQueue, whose success the program is to see
    };

    CqeHandler* handler;

    std::uint64_t id(Kind kind = Kind::other) noexcept {
        return reinterpret_cast<std::uintptr_t>(this) + static_cast<unsigned>(kind);
    }

    static WrContext& of(std::uint64_t id) noexcept {
        return *reinterpret_cast<WrContext*>(id & ~std::uint64_t{alignof(WrContext) - 1});
    }

    template <Kind kKind>
    static bool is(std::uint64_t id) noexcept {
        return (id & static_cast<unsigned>(kKind)) != 0;
    }

    // For an id that is<kKind>().
    template <Kind kKind>
    static WrContext& of(std::uint64_t id) noexcept {
        return *reinterpret_cast<WrContext*>(id - static_cast<unsigned>(kKind));
    }
};

inline void give_to_handler(const ibv_wc& cqe) noexcept {
    WrContext::of(cqe.wr_id).handler->complete(cqe);
}

}  // namespace dapple::verbs
