#pragma once

#include <exception>
#include <vector>

#include "soft_adapter/engine.h"

namespace dapple::soft {

// The part of a connect that outlasts one transport's try. A peer on this host may listen on TCP
// alone, so a refusal by shared memory moves on to that.
class Attempt {
public:
    Attempt(Engine& engine, const adapter::Destination& peer, adapter::PrivateData data);

    const adapter::Destination& peer() const noexcept { return peer_; }
    adapter::PrivateData data() const noexcept { return data_; }
    // The one to try now. Null from the start if none reaches the peer.
    Transport* transport() const noexcept { return transport_; }

    // After a refusal. Calls `try_again` if there is another transport, and says whether it has.
    template <typename TryAgain>
    bool moves_on(DAT_EVENT_NUMBER event, const adapter::Diagnosis& why,
                  const TryAgain& try_again) noexcept try {
        note(why);
        if (event != DAT_CONNECTION_EVENT_NON_PEER_REJECTED) return false;
        transport_ = engine_.transport_to(peer_.address, transport_);
        if (transport_ != nullptr) {
            try_again();
        } else {
            look_for_listener();
        }
        return transport_ != nullptr;
    } catch (const std::exception& error) {
        diagnosis_.blame_this_process(error);
        return false;
    }

    // How the latest try has fared.
    void note(const adapter::Diagnosis& why) noexcept;
    const adapter::Diagnosis& diagnosis() const noexcept { return diagnosis_; }

private:
    void look_for_listener();

    Engine& engine_;
    adapter::Destination peer_;
    std::vector<std::byte> data_;
    Transport* transport_;
    adapter::Diagnosis diagnosis_;
};

}  // namespace dapple::soft
