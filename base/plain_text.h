#pragma once

#include <cstddef>
#include <initializer_list>
#include <string_view>

// Text files as people save them.
namespace dapple {

using Marks = std::initializer_list<std::string_view>;

// The length of the mark that `text` starts with, or 0.
inline std::size_t leading(std::string_view text, Marks marks) noexcept {
    for (const std::string_view mark : marks) {
        if (text.starts_with(mark)) return mark.size();
    }
    return 0;
}

// The last two are invisible in an editor: the no-break space of text pasted from a web page, and
// the byte-order mark, which joining two files leaves in the middle.
inline std::size_t leading_blank(std::string_view text) noexcept {
    return leading(text, {" ", "\t", "\v", "\f", "\xC2\xA0", "\xEF\xBB\xBF"});
}

// A line ends with LF, CRLF, CR, or the text.
inline std::string_view take_line(std::string_view& text) noexcept {
    std::size_t length = 0;
    while (length != text.size() && text[length] != '\n' && text[length] != '\r') ++length;
    const std::string_view line = text.substr(0, length);
    text.remove_prefix(length);
    text.remove_prefix(leading(text, {"\r\n", "\r", "\n"}));
    return line;
}

// Without a mark, UTF-16 shows in the zero half of its first letter.
inline bool is_utf16(std::string_view text) noexcept {
    return leading(text, {"\xFF\xFE", "\xFE\xFF"}) != 0 ||
           (text.size() >= 2 && (text[0] == '\0') != (text[1] == '\0'));
}

}  // namespace dapple
