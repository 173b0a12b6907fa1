#include "dapl/hooks/output.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <stdexcept>

#include "base/log.h"
#include "base/quoting.h"

namespace dapple::hooks {
namespace {

constexpr std::string_view kJsonTail = "\n]}\n";
constexpr int kOpenFlags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
constexpr off_t kAtEnd = -1;

void write_all(int fd, std::string_view bytes, off_t offset) {
    while (!bytes.empty()) {
        const ssize_t written = offset == kAtEnd ? ::write(fd, bytes.data(), bytes.size())
                                                 : ::pwrite(fd, bytes.data(), bytes.size(), offset);
        if (written < 0 && errno == EINTR) continue;
        bytes.remove_prefix(checked(written, "write"));
        if (offset != kAtEnd) offset += written;
    }
}

std::string absolute(const std::string& path) {
    std::array<char, PATH_MAX> here{};
    if (path.empty() || path.starts_with('/') || ::getcwd(here.data(), here.size()) == nullptr) {
        return path;
    }
    return here.data() + ('/' + path);
}

std::string with_process_id(std::string path) {
    for (std::size_t at = 0; (at = path.find("%p", at)) != path.npos;) {
        path.replace(at, 2, std::to_string(::getpid()));
    }
    return path;
}

}  // namespace

Output::Output(const settings::Setting& setting, std::string_view json_head)
    : setting_(setting.name), json_head_(json_head), pattern_(absolute(settings::text(setting))) {
    try {
        if (!pattern_.empty()) open();
    } catch (const std::system_error& error) {
        throw std::invalid_argument(setting_ + (" names " + quoted_text(pattern_)) +
                                    ", which cannot be written: " + error.code().message());
    }
}

void Output::open() {
    const std::string path = with_process_id(pattern_);
    if (is_json()) {
        open_json(path);
    } else {
        file_ = Fd(checked(::open(path.c_str(), kOpenFlags | O_APPEND, 0666), "open"));
    }
}

void Output::open_json(const std::string& path) {
    if (claim_json(path)) return;
    const std::string stem =
        path.substr(0, path.size() - kJsonSuffix.size()) + '.' + std::to_string(::getpid());
    // Processes on other hosts may have the same ID.
    std::string other = stem + ".json";
    for (int rival = 2; !claim_json(other); ++rival) {
        other = stem + '-' + std::to_string(rival) + ".json";
    }
    log_problem("%s names a file that has been written already; this process writes %s", setting_,
                quoted_text(other).c_str());
}

// The first process to find a file empty makes it its own. The lock covers only that step.
bool Output::claim_json(const std::string& path) {
    Fd file(checked(::open(path.c_str(), kOpenFlags | O_NONBLOCK, 0666), "open"));
    if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
    struct stat facts {};
    checked(::fstat(file.get(), &facts), "fstat");
    if (facts.st_size != 0) return false;

    const std::string head = std::string(json_head_) + '[';
    write_all(file.get(), head + std::string(kJsonTail), 0);
    ::flock(file.get(), LOCK_UN);
    file_ = std::move(file);
    array_end_ = static_cast<off_t>(head.size());
    array_is_empty_ = true;
    return true;
}

void Output::add_to_array(std::string_view record) {
    const std::string added = std::string(array_is_empty_ ? "\n" : ",\n").append(record);
    try {
        write_all(file_.get(), added + std::string(kJsonTail), array_end_);
    } catch (const std::system_error&) {
        // The old tail needs no new room, so even a full disk leaves the file valid.
        write_all(file_.get(), kJsonTail, array_end_);
        checked(::ftruncate(file_.get(), array_end_ + std::ssize(kJsonTail)), "ftruncate");
        throw;
    }
    array_end_ += std::ssize(added);
    array_is_empty_ = false;
}

void Output::write(std::string_view record) try {
    if (failed_) return;
    if (!pattern_.empty() && !file_) open();
    if (is_json()) {
        add_to_array(record);
    } else {
        write_all(file_ ? file_.get() : STDERR_FILENO, record, kAtEnd);
    }
} catch (const std::system_error& error) {
    // Nobody could be told about stderr, which may be full for only a moment.
    if (pattern_.empty()) return;
    failed_ = true;
    log_problem("%s names %s, which can take no more: %s", setting_, quoted_text(pattern_).c_str(),
                error.code().message().c_str());
}

void Output::forked() noexcept { file_ = {}; }

}  // namespace dapple::hooks
