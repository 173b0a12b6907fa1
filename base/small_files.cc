#include "base/small_files.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <string_view>

#include "base/fd.h"

namespace dapple {
namespace {

std::string contents_of(const std::string& file) {
    const Fd input(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!input) throw_if_shortage("open");
    std::string text;
    for (std::array<char, 4096> buffer; input;) {
        const ssize_t size = ::read(input.get(), buffer.data(), buffer.size());
        if (size < 0 && errno == EINTR) continue;
        if (size < 0) throw_if_shortage("read");
        if (size <= 0) break;
        text.append(buffer.data(), size);
    }
    return text;
}

}  // namespace

std::vector<std::string> names_in(const std::string& folder) {
    const auto close = [](DIR* open) { ::closedir(open); };
    const std::unique_ptr<DIR, decltype(close)> listing(::opendir(folder.c_str()));
    if (!listing) throw_if_shortage("opendir");
    std::vector<std::string> names;
    while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
        if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
    }
    std::ranges::sort(names, [](const std::string& one, const std::string& other) {
        return ::strverscmp(one.c_str(), other.c_str()) < 0;
    });
    return names;
}

std::vector<std::string> lines_of(const std::string& file) {
    const std::string text = contents_of(file);
    std::vector<std::string> lines;
    for (std::string_view rest = text; !rest.empty();) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        lines.emplace_back(line);
        rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    }
    return lines;
}

std::string first_line(const std::string& file) {
    const std::string text = contents_of(file);
    return text.substr(0, text.find('\n'));
}

}  // namespace dapple
