#include "dapl/registry/dat_conf.h"

#include <dat2/udat.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/plain_text.h"
#include "base/quoting.h"

namespace dapple::registry {
namespace {

constexpr std::size_t kFields = 8;
constexpr std::size_t kMaxListedProblems = 10;
constexpr std::size_t kMaxBytesShown = 60;

const Marks kFalseQuotes = {"'", "‘", "’", "“", "”", "„"};

// Not std::tolower, which follows the host program's locale.
std::string lower_case(std::string text) {
    for (char& letter : text) {
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    return text;
}

std::string shown(std::string_view field) {
    return quoted_text(field.substr(0, kMaxBytesShown)) +
           (field.size() > kMaxBytesShown ? "..." : "");
}

std::optional<Version> parse_version(std::string_view text) {
    Version version;
    const char* end = text.data() + text.size();
    const auto major = std::from_chars(text.data(), end, version.major);
    if (major.ec != std::errc{} || major.ptr == end || *major.ptr != '.') return std::nullopt;
    const auto minor = std::from_chars(major.ptr + 1, end, version.minor);
    if (minor.ec != std::errc{} || minor.ptr != end) return std::nullopt;
    return version;
}

// An editor does not show every cause of it.
std::string miscount(const std::vector<std::string>& fields) {
    const std::string count = "expected 8 fields but found " + std::to_string(fields.size());
    if (fields.back() == "\\")
        return count + "; a backslash does not continue a line, so join them";
    for (const std::string& field : fields) {
        if (std::ranges::any_of(field,
                                [](unsigned char byte) { return byte < ' ' && byte != '\t'; })) {
            return count + "; remove the control character from " + shown(field);
        }
    }
    return count +
           R"(, as in: NAME u2.0 nonthreadsafe default libdapple.so.2 dapple.2.0 "dapple-shm" "")";
}

// Reads one line. It notes the first fault instead of throwing, so that a file of nothing but bad
// lines is dealt with as quickly as a good one.
class LineParser {
public:
    explicit LineParser(std::string_view line) : rest_(line) {}

    // Empty for a bad line, and for one with only blanks and a comment.
    std::optional<ConfEntry> parse() {
        const std::vector<std::string> fields = split();
        if (fields.empty() || !fault_.empty()) return std::nullopt;
        if (fields.size() != kFields) {
            fail(miscount(fields));
            return std::nullopt;
        }
        ConfEntry entry;
        entry.ia_name = ia_name(fields[0]);
        read_api(fields[1], entry);
        entry.thread_safe = flag(fields[2], "threadsafe");
        entry.is_default = flag(fields[3], "default");
        entry.library = fields[4];
        if (entry.library.empty()) fail("the library's name is empty");
        check_provider_version(fields[5]);
        entry.instance_data = fields[6];
        if (!fault_.empty()) return std::nullopt;
        return entry;
    }

    const std::string& fault() const noexcept { return fault_; }

private:
    void fail(std::string cause) {
        if (fault_.empty()) fault_ = std::move(cause);
    }

    std::vector<std::string> split() {
        if (rest_.size() > kMaxConfLineBytes) {
            fail("it is longer than " + std::to_string(kMaxConfLineBytes) + " bytes");
        } else if (rest_.find('\0') != std::string_view::npos) {
            fail("it holds a null byte");
        }
        std::vector<std::string> fields;
        while (fault_.empty()) {
            while (const std::size_t blank = leading_blank(rest_)) rest_.remove_prefix(blank);
            if (rest_.empty() || rest_.front() == '#') break;
            fields.push_back(rest_.front() == '"' ? take_quoted() : take_word());
        }
        return fields;
    }

    char take_letter() {
        if (leading(rest_, {"\\\"", "\\\\"}) != 0) rest_.remove_prefix(1);
        const char letter = rest_.front();
        rest_.remove_prefix(1);
        return letter;
    }

    std::string take_word() {
        if (leading(rest_, kFalseQuotes) != 0) fail("quote with straight double quotes (\")");
        std::string word;
        while (!rest_.empty() && leading_blank(rest_) == 0) word += take_letter();
        return word;
    }

    std::string take_quoted() {
        std::string text;
        rest_.remove_prefix(1);
        while (!rest_.empty() && rest_.front() != '"') text += take_letter();
        if (rest_.empty()) {
            fail("a closing quote is missing");
        } else {
            rest_.remove_prefix(1);
        }
        return text;
    }

    std::string ia_name(const std::string& field) {
        if (field.empty() || field.size() >= DAT_NAME_MAX_LENGTH) {
            fail("the IA name must have 1 to " + std::to_string(DAT_NAME_MAX_LENGTH - 1) +
                 " bytes");
        }
        return field;
    }

    void read_api(const std::string& field, ConfEntry& entry) {
        const std::string api = lower_case(field);
        const auto version =
            leading(api, {"u", "k"}) != 0 ? parse_version(api.substr(1)) : std::nullopt;
        if (!version) fail("the API version is " + shown(field) + ", not of the form u2.0");
        entry.for_kernel = api.starts_with('k');
        entry.api = version.value_or(Version{});
    }

    // Reads `word`, or the same with "non" before it.
    bool flag(const std::string& field, const std::string& word) {
        const std::string given = lower_case(field);
        if (given != word && given != "non" + word) {
            fail("expected " + word + " or non" + word + " but found " + shown(field));
        }
        return given == word;
    }

    void check_provider_version(std::string_view field) {
        const std::size_t dot = field.find('.');
        if (dot == 0 || dot == std::string_view::npos || !parse_version(field.substr(dot + 1))) {
            fail("the provider version is " + shown(field) + ", not of the form dapple.2.0");
        }
    }

    std::string_view rest_;
    std::string fault_;
};

DatConf refusal(std::string cause) { return {.problems = {{0, std::move(cause)}}}; }

}  // namespace

LibraryKind kind_of_library(std::string_view library) {
    library.remove_prefix(library.rfind('/') + 1);
    const std::string_view stem = library.substr(0, library.find(".so"));
    if (stem == "libdapple") return LibraryKind::dapple;
    if (stem == "libdaplofa" || stem == "libdaplcma") return LibraryKind::ofa_rdma_cm;
    if (stem == "libdaploucm") return LibraryKind::ofa_ud;
    for (const char* name : {"libdaploscm", "libdaplscm", "libdaplomcm"}) {
        if (stem == name) return LibraryKind::ofa_sockets;
    }
    return LibraryKind::foreign;
}

DatConf parse_dat_conf(std::string_view text) {
    if (is_utf16(text)) return refusal("it is in UTF-16 or UTF-32; save it as UTF-8");
    if (text.size() > kMaxConfBytes) {
        return refusal("it is larger than " + std::to_string(kMaxConfBytes) + " bytes");
    }
    DatConf conf;
    for (std::size_t number = 1; !text.empty(); ++number) {
        LineParser line(take_line(text));
        if (auto entry = line.parse()) conf.entries.push_back(std::move(*entry));
        if (line.fault().empty()) continue;
        if (conf.problems.size() < kMaxListedProblems) {
            conf.problems.push_back({number, line.fault()});
        } else {
            ++conf.unlisted_problems;
        }
    }
    return conf;
}

}  // namespace dapple::registry
