#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adapter/network/interfaces.h"

namespace dapple::network {

// Names, shell patterns, addresses and subnets, with commas between: "ib*,eth1,10.9.0.0/24". As in
// the MPIs' settings, all that follow a ^ are left out.
class InterfaceList {
public:
    static constexpr std::size_t kMostBytes = 4096;

    // Throws std::invalid_argument, which says what is wrong with it.
    explicit InterfaceList(std::string_view text);

    // Whether it names what to take, and not only what to leave out.
    bool has_preferences() const noexcept { return !wanted_.empty(); }

    // The place of the first item that takes it, or 0 if none is needed. Empty if it is left out.
    std::optional<std::size_t> place_of(const InterfaceAddress& candidate) const noexcept;

private:
    struct Item {
        explicit Item(std::string_view text);
        bool matches(const InterfaceAddress& candidate) const noexcept;

        std::string pattern;
        std::optional<SocketAddress> subnet;
        unsigned prefix_length = 0;
    };

    std::vector<Item> wanted_;
    std::vector<Item> left_out_;
};

}  // namespace dapple::network
