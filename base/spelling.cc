#include "base/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/quoting.h"

namespace dapple {
namespace {

// No name is longer, and the work grows with the square of the length.
constexpr std::size_t kMostLetters = 256;

// Not std::tolower, which follows the host program's locale.
std::string folded(std::string_view text) {
    std::string letters(text.substr(0, kMostLetters));
    for (char& letter : letters) {
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    return letters;
}

bool is_part_of(std::string_view text, std::string_view name) {
    constexpr std::size_t kFewestLetters = 3;
    return text.size() >= kFewestLetters && folded(name).find(folded(text)) != std::string::npos;
}

// A part counts for more than a likeness: "shm" is fewer edits from "dapple" than from
// "dapple-shm".
const std::string& nearest(std::string_view text, std::span<const std::string> names) {
    return *std::ranges::min_element(names, {}, [text](const std::string& name) {
        return std::pair(!is_part_of(text, name), typing_distance(text, name));
    });
}

}  // namespace

// The optimal string alignment distance, with the last three rows of its table.
std::size_t typing_distance(std::string_view one, std::string_view other) {
    const std::string down = folded(one);
    const std::string across = folded(other);
    std::vector<std::size_t> row(across.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    std::vector<std::size_t> above;
    for (std::size_t i = 1; i <= down.size(); ++i) {
        const std::vector<std::size_t> two_above = std::exchange(above, row);
        row[0] = i;
        for (std::size_t j = 1; j <= across.size(); ++j) {
            const bool differs = down[i - 1] != across[j - 1];
            row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (differs ? 1 : 0)});
            if (i > 1 && j > 1 && down[i - 1] == across[j - 2] && down[i - 2] == across[j - 1]) {
                row[j] = std::min(row[j], two_above[j - 2] + 1);
            }
        }
    }
    return row.back();
}

std::string nearest_hint(std::string_view text, std::span<const std::string> names) {
    return names.empty() ? "" : "; the nearest is " + quoted_text(nearest(text, names));
}

std::string nearest_hint_if_close(std::string_view text, std::span<const std::string> names) {
    if (names.empty()) return {};
    const std::string& name = nearest(text, names);
    const std::size_t most_slips = std::max<std::size_t>(2, name.size() / 3);
    const bool is_close = is_part_of(text, name) || typing_distance(text, name) <= most_slips;
    return is_close ? nearest_hint(text, names) : "";
}

}  // namespace dapple
