#include "dapl/events/async_events.h"

#include <map>

#include "base/log.h"
#include "base/process_wide.h"
#include "dapl/events/evd.h"

namespace dapple {
namespace {

// Names an EVD that may be freed at any moment, and its handle used again.
class WeakEvd {
public:
    explicit WeakEvd(const Evd& evd) noexcept : handle_(evd.handle()), serial_(evd.serial()) {}

    // Calls `action` with the EVD, unless that is gone.
    template <typename Action>
    void visit(const Action& action) const {
        const Borrow borrow(handle_);
        Evd* evd = borrow.is_live() ? Evd::find(handle_) : nullptr;
        if (evd != nullptr && evd->serial() == serial_) action(*evd);
    }

    DAT_EVD_HANDLE handle() const noexcept {
        DAT_EVD_HANDLE found = DAT_EVD_OUT_OF_SCOPE;
        visit([&](const Evd&) { found = handle_; });
        return found;
    }
    bool is_gone() const noexcept { return handle() == DAT_EVD_OUT_OF_SCOPE; }

private:
    DAT_EVD_HANDLE handle_;
    std::uint64_t serial_;
};

// What DAT_EVD_ASYNC_EXISTS can find, by the name of the adapter.
constinit ProcessWide<std::multimap<std::string, WeakEvd>> offers;

class OwnEvd final : public AsyncSink {
public:
    explicit OwnEvd(Evd& evd) noexcept : evd_(&evd) {}

    DAT_EVD_HANDLE handle() const noexcept override { return evd_.handle(); }
    bool has_room() const noexcept override { return !evd_->queue().is_full(); }
    void report(DAT_EVENT_NUMBER event, DAT_HANDLE subject, DAT_COUNT reason) noexcept override {
        evd_->deliver({.number = event, .count = reason, .subject = subject});
    }

private:
    Use<Evd> evd_;
};

// It may take DTOs too, so a delivery needs its own IA's control lock. That IA's service thread
// makes the delivery.
class SharedEvd final : public AsyncSink {
public:
    explicit SharedEvd(WeakEvd evd) noexcept : evd_(evd) {}

    DAT_EVD_HANDLE handle() const noexcept override { return evd_.handle(); }
    bool has_room() const noexcept override { return true; }
    void report(DAT_EVENT_NUMBER event, DAT_HANDLE subject, DAT_COUNT reason) noexcept override
        try {
        const Event news{.number = event, .count = reason, .subject = subject};
        evd_.visit([&](const Evd& target) {
            target.ia().reactor().defer([weak = evd_, &owner = target.ia(), news] {
                const std::lock_guard lock(owner.mutex());
                weak.visit([&](Evd& evd) { evd.deliver(news); });
            });
        });
    } catch (const std::exception& error) {
        log_problem("an asynchronous event was lost: %s", error.what());
    }

private:
    WeakEvd evd_;
};

}  // namespace

std::unique_ptr<AsyncSink> create_async_evd(Ia& owner, const std::string& adapter,
                                            DAT_COUNT length) {
    Evd& evd = owner.create<Evd>(length, DAT_EVD_ASYNC_FLAG);
    const auto offered = offers.lock();
    std::erase_if(*offered, [](const auto& entry) { return entry.second.is_gone(); });
    offered->emplace(adapter, evd);
    return std::make_unique<OwnEvd>(evd);
}

std::unique_ptr<AsyncSink> share_async_evd(const std::string& adapter, DAT_EVD_HANDLE evd) {
    if (evd == DAT_EVD_ASYNC_EXISTS) {
        const auto offered = offers.lock();
        for (auto [entry, end] = offered->equal_range(adapter); entry != end; ++entry) {
            if (!entry->second.is_gone()) return std::make_unique<SharedEvd>(entry->second);
        }
        return nullptr;
    }
    const Evd* named = Evd::find(evd);
    if (named == nullptr || !named->takes(DAT_EVD_ASYNC_FLAG)) {
        throw Error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_ASYNC);
    }
    return std::make_unique<SharedEvd>(WeakEvd(*named));
}

}  // namespace dapple
