#include "adapter/network/interface_list.h"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "base/address_parser.h"
#include "base/quoting.h"

namespace dapple::network {

InterfaceList::Item::Item(std::string_view text) : pattern(text) {
    // No interface's name has a slash.
    const std::size_t slash = text.find('/');
    subnet = parse_address(std::string(text.substr(0, slash)));
    if (subnet) prefix_length = 8 * subnet->host_bytes().size();
    if (slash == text.npos) return;

    const unsigned most = prefix_length;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data() + slash + 1, end, prefix_length);
    if (!subnet || error != std::errc{} || stop != end || prefix_length > most) {
        throw std::invalid_argument(quoted_text(text) + " is not a subnet, as 10.9.0.0/24 is");
    }
    subnet = prefix_of(*subnet, prefix_length);
}

bool InterfaceList::Item::matches(const InterfaceAddress& candidate) const noexcept {
    if (subnet) return prefix_of(candidate.address, prefix_length).same_host(*subnet);
    // An interface's further addresses may have labels, such as "eth0:1".
    const std::string_view label = candidate.interface;
    return pattern == label || pattern == label.substr(0, label.find(':')) ||
           ::fnmatch(pattern.c_str(), candidate.interface.c_str(), 0) == 0;
}

InterfaceList::InterfaceList(std::string_view text) {
    if (text.size() > kMostBytes) {
        throw std::invalid_argument("that is over " + std::to_string(kMostBytes) + " bytes");
    }
    constexpr std::string_view kSeparators = ", \t\r\n";
    std::vector<Item>* items = &wanted_;
    while (!text.empty()) {
        std::size_t length = 1;
        if (text.front() == '^') {
            items = &left_out_;
        } else if (kSeparators.find(text.front()) == text.npos) {
            length = std::min(text.find_first_of(kSeparators), text.size());
            items->emplace_back(text.substr(0, length));
        }
        text.remove_prefix(length);
    }
    if (items->empty()) throw std::invalid_argument("a name, an address or a subnet is missing");
}

std::optional<std::size_t> InterfaceList::place_of(
    const InterfaceAddress& candidate) const noexcept {
    const auto matches = [&](const Item& item) { return item.matches(candidate); };
    if (std::ranges::any_of(left_out_, matches)) return std::nullopt;
    const auto found = std::ranges::find_if(wanted_, matches);
    if (found == wanted_.end() && has_preferences()) return std::nullopt;
    return found - wanted_.begin();
}

}  // namespace dapple::network
