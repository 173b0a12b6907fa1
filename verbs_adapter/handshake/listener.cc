#include "verbs_adapter/handshake/listener.h"

#include <list>
#include <new>
#include <utility>

namespace dapple::verbs::handshake {
namespace {

class Listener final : public adapter::Listener, RequestObserver {
public:
    Listener(Carrier& carrier, const Wiring& wiring, std::uint16_t port,
             adapter::ListenerObserver& observer)
        : wiring_(wiring), observer_(observer), carried_(carrier.listen(port, *this)) {}

    std::uint16_t port() const noexcept override { return carried_->port(); }

private:
    // An accept must know its path at once, so the program hears of a request only after the SA.
    struct Waiting {
        std::unique_ptr<Request> request;
        Wiring::SaQuery query;
    };

    // A request that is dropped here is refused.
    void on_request(std::unique_ptr<Request> request) noexcept override try {
        const End& caller = request->message().sender;
        if (!can_be_addressed(caller)) return;
        std::list<Waiting> fresh(1);
        const auto entry = fresh.begin();
        entry->query = wiring_.ask_sa(caller, [this, entry] { pass_on(entry); });
        if (!entry->query) return observer_.on_request(std::move(request));
        entry->request = std::move(request);
        waiting_.splice(waiting_.end(), fresh);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    }

    void pass_on(std::list<Waiting>::iterator entry) noexcept {
        std::unique_ptr<Request> request = std::move(entry->request);
        waiting_.erase(entry);
        request->has_asked_sa = true;
        if (!request->is_withdrawn()) observer_.on_request(std::move(request));
    }

    const Wiring& wiring_;
    adapter::ListenerObserver& observer_;
    std::list<Waiting> waiting_;
    const std::unique_ptr<adapter::Listener> carried_;
};

}  // namespace

std::unique_ptr<adapter::Listener> listen(Carrier& carrier, const Wiring& wiring,
                                          std::uint16_t port, adapter::ListenerObserver& observer) {
    return std::make_unique<Listener>(carrier, wiring, port, observer);
}

}  // namespace dapple::verbs::handshake
