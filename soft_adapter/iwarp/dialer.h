#pragma once

#include <optional>

#include "soft_adapter/iwarp/call.h"

namespace dapple::soft::iwarp {

// Connects to the port that stands for `peer`'s. If that is privileged it calls its alias too,
// where a listener that may not have it goes.
class Dialer : NonMovable {
public:
    Dialer(Context& context, const SocketAddress& peer, const Purpose& purpose,
           DialerObserver& observer);

    // Why it has failed, or what it is waiting for.
    adapter::Diagnosis diagnosis() const noexcept;

private:
    class Line final : public CallObserver {
    public:
        explicit Line(Dialer& dialer) noexcept : dialer_(dialer) {}

        std::optional<Call> call;
        std::optional<DAT_EVENT_NUMBER> verdict;

    private:
        void on_connected(Fd socket, const Terms& terms, adapter::PrivateData data) override;
        void on_refused(DAT_EVENT_NUMBER event, adapter::PrivateData data) noexcept override;
        void on_setback() noexcept override;

        Dialer& dialer_;
    };

    void call_alias() noexcept;
    void on_verdict(const Line& line, adapter::PrivateData data) noexcept;
    const Line& most_telling() const noexcept;

    Context& context_;
    DialerObserver& observer_;
    std::optional<SocketAddress> alias_address_;  // until it is called
    Line own_port_{*this};
    Line alias_{*this};
    std::optional<Timer> head_start_;
};

}  // namespace dapple::soft::iwarp
