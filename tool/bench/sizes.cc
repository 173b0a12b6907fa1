#include "tool/bench/sizes.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <stdexcept>
#include <string_view>

#include "base/quoting.h"
#include "tool/bench/job.h"

namespace dapple::bench {
namespace {

std::uint32_t parse_size(std::string_view text) {
    static const std::map<std::string, int> kShifts = {
        {"", 0}, {"b", 0}, {"k", 10}, {"kib", 10}, {"m", 20}, {"mib", 20}, {"g", 30}, {"gib", 30}};
    const char* end = text.data() + text.size();
    std::uint32_t count = 0;
    std::string unit(std::from_chars(text.data(), end, count).ptr, end);
    std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::tolower(c); });
    const auto shift = kShifts.find(unit);
    if (count == 0 || shift == kShifts.end() || count > kMaxSize >> shift->second) {
        throw std::invalid_argument(quoted_text(text) +
                                    " is not a size from 1 to 1G, such as 100, 64K or 1MiB");
    }
    return count << shift->second;
}

}  // namespace

std::vector<std::uint32_t> parse_sizes(const std::vector<std::string>& items) {
    std::vector<std::uint32_t> sizes;
    for (const std::string_view item : items) {
        const std::size_t dots = item.find("..");
        const std::uint32_t first = parse_size(item.substr(0, dots));
        const std::uint32_t last = dots == item.npos ? first : parse_size(item.substr(dots + 2));
        if (last < first) throw std::invalid_argument(quoted_text(item) + " runs backwards");
        for (std::uint32_t size = first; size <= last; size *= 2) sizes.push_back(size);
    }
    return sizes;
}

}  // namespace dapple::bench
