#include "base/quoting.h"

namespace dapple {

std::string quoted_text(std::string_view text) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string out = "\"";
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        if (letter == '"' || letter == '\\') {
            out += {'\\', letter};
        } else if (byte < ' ' || byte > '~') {
            out += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
        } else {
            out += letter;
        }
    }
    return out + '"';
}

}  // namespace dapple
