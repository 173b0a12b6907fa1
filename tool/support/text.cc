#include "tool/support/text.h"

#include <array>
#include <cstdio>

#include "base/json.h"

namespace dapple {
namespace {

// One item a line, indented.
std::string enclosed(char open, const std::vector<std::string>& items, char close) {
    if (items.empty()) return {open, close};
    std::string text(1, open);
    for (const char letter : '\n' + joined(items, ",\n")) {
        text += letter;
        if (letter == '\n') text += "  ";
    }
    return text + '\n' + close;
}

}  // namespace

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (const std::string& part : parts) {
        text.append(&part == parts.data() ? "" : separator).append(part);
    }
    return text;
}

std::string printable(std::string_view text) {
    std::string out;
    for (const unsigned char byte : text) {
        std::array<char, sizeof "\\x00"> shown{};
        std::snprintf(shown.data(), shown.size(), byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x",
                      byte);
        out += shown.data();
    }
    return out;
}

std::string json_object(const JsonMembers& members) {
    std::vector<std::string> items;
    for (const auto& [name, value] : members) items.push_back(json_string(name) + ": " + value);
    return enclosed('{', items, '}');
}

std::string json_array(const std::vector<std::string>& values) {
    return enclosed('[', values, ']');
}

}  // namespace dapple
