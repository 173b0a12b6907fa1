#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "adapter/error.h"
#include "base/random.h"

namespace dapple::network {

inline constexpr std::uint16_t kPrivilegedPorts = 1024;
inline constexpr std::uint16_t kFirstAlias = 65536 - kPrivilegedPorts;

struct PortRange {
    std::uint16_t first;
    std::uint16_t last;

    unsigned size() const noexcept { return last - first + 1; }
};

// Which TCP port stands for the one that a qualifier names: itself, unless DAPPLE_TCP_PORTS
// confines them all to a range that a firewall leaves open, or it is privileged.
class PortPlan {
public:
    PortPlan() = default;
    // "50000-50099" or "50000:50099", or empty for no range. An Error says what is wrong with it.
    explicit PortPlan(std::string_view range, unsigned first_unprivileged = kPrivilegedPorts);
    // For the calling thread's network namespace.
    static PortPlan from_setting();

    bool is_confined() const noexcept { return range_.has_value(); }
    // A port in the range stays as it is, and a run of others as long as the range never collides.
    std::uint16_t port_for(std::uint16_t wanted) const noexcept;
    // Where a listener goes if it may not have a privileged port. Callers try both. The aliases are
    // above the ports that Linux or dat_psp_create_any picks, so few others listen there.
    std::optional<std::uint16_t> alias_of(std::uint16_t port) const noexcept;
    // For a caller that tries a port and its alias in turn, and has just been `refused` at one.
    std::uint16_t next_to_call(std::uint16_t port, std::uint16_t refused) const noexcept {
        return refused == port ? alias_of(port).value_or(port) : port;
    }
    // For dat_psp_create_any.
    PortRange free_choice() const noexcept { return range_.value_or(kDynamicPorts); }

    // Returns what `listen` does for the first port of free_choice() that is not in use.
    template <typename Listen>
    auto listen_on_any(const Listen& listen) const {
        const PortRange range = free_choice();
        const unsigned start = random_value<std::uint16_t>();
        for (unsigned tried = 0; tried < range.size(); ++tried) {
            try {
                return listen(
                    static_cast<std::uint16_t>(range.first + (start + tried) % range.size()));
            } catch (const Error& error) {
                if (DAT_GET_TYPE(error.status()) != DAT_CONN_QUAL_IN_USE) throw;
            }
        }
        refuse_for_lack_of_ports();
    }

private:
    static constexpr PortRange kDynamicPorts{49152, kFirstAlias - 1};

    [[noreturn]] void refuse_for_lack_of_ports() const;

    std::optional<PortRange> range_;
    // Only ports below this have aliases, since a call to one might reach a stranger.
    unsigned privileged_ = kPrivilegedPorts;
};

}  // namespace dapple::network
