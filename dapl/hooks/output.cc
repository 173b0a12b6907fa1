#include "dapl/hooks/output.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <climits>
#include <stdexcept>

#include "base/backoff.h"
#include "base/log.h"
#include "base/process_name.h"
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

std::string filled_in(std::string path) {
    const std::array<std::pair<std::string_view, std::string>, 3> fields = {
        {{"%p", std::to_string(::getpid())},
         {"%h", host_name().data()},
         {"%r", std::to_string(job_rank().value_or(0))}}};
    for (const auto& [mark, value] : fields) {
        for (std::size_t at = 0; (at = path.find(mark, at)) != path.npos;) {
            path.replace(at, mark.size(), value);
        }
    }
    return path;
}

bool is_on_shared_file_system(const std::string& path) {
    constexpr std::array<std::uint32_t, 12> kSharedTypes = {
        0x00006969,  // NFS
        0x0bd00bd0,  // Lustre
        0x47504653,  // GPFS
        0x19830326,  // BeeGFS
        0x00c36400,  // Ceph
        0xaad7aaea,  // PanFS
        0x18031977,  // Weka
        0xff534d42,  // CIFS
        0xfe534d42,  // SMB2
        0x5346414f,  // AFS
        0x01021997,  // 9P
        0x65735546,  // FUSE, as for GlusterFS and sshfs
    };
    struct stat file {};
    if (::stat(path.c_str(), &file) == 0 && !S_ISREG(file.st_mode)) return false;
    struct statfs system {};
    return ::statfs(path.substr(0, path.rfind('/') + 1).c_str(), &system) == 0 &&
           std::ranges::count(kSharedTypes, static_cast<std::uint32_t>(system.f_type)) != 0;
}

// Null if it is there already.
Fd create(const std::string& path, int flags) {
    Fd file(::open(path.c_str(), kOpenFlags | O_EXCL | flags, 0666));
    if (!file && errno != EEXIST) throw_errno("open");
    return file;
}

// Enough to tell which host wrote it. Its creator may be just about to.
std::string start_of(const std::string& path) {
    std::array<char, 256> bytes{};
    ssize_t size = 0;
    wait_until(std::chrono::milliseconds(50), [&] {
        const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
        size = ::read(file.get(), bytes.data(), bytes.size());
        return size != 0;
    });
    return {bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

constexpr std::string_view kHostMember = R"({"host":")";

std::string json_start() { return std::string(kHostMember) + host_name().data() + "\","; }

bool is_another_hosts_json(std::string_view start) {
    return start.starts_with(kHostMember) && !start.starts_with(json_start());
}

bool is_this_hosts_text(std::string_view start) {
    const std::string tag = std::string("] [") + host_name().data();
    const std::string_view line = start.substr(0, start.find('\n'));
    return line.find(tag + ']') != line.npos || line.find(tag + ' ') != line.npos;
}

// Before the extension, if there is one.
std::string with_infix(std::string path, const std::string& infix) {
    const std::size_t dot = path.rfind('.');
    const bool has_extension = dot != path.npos && dot > path.rfind('/') + 1;
    return path.insert(has_extension ? dot : path.size(), '.' + infix);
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
    const std::string path = filled_in(pattern_);
    is_shared_ = is_on_shared_file_system(path);
    has_other_hosts_ = is_shared_ || job_rank() || pattern_.find("%h") != pattern_.npos;
    is_json() ? open_json(path) : open_text(path);
}

void Output::open_text(const std::string& path) {
    std::string own = path;
    if (is_shared_ && pattern_.find("%h") == pattern_.npos) {
        file_ = create(path, O_APPEND);
        if (file_) return;
        if (!is_this_hosts_text(start_of(path))) {
            own = with_infix(path, host_name().data());
            report_other_name(own);
        }
    }
    file_ = Fd(checked(::open(own.c_str(), kOpenFlags | O_APPEND, 0666), "open"));
}

// Processes on other hosts may have the same ID.
void Output::open_json(const std::string& path) {
    std::string own = path;
    for (int rivals = 0; !claim_json(own); ++rivals) {
        has_other_hosts_ = has_other_hosts_ || is_another_hosts_json(start_of(own));
        own = path.substr(0, path.size() - kJsonSuffix.size()) + '.' + std::to_string(::getpid()) +
              (rivals != 0 ? '-' + std::to_string(rivals + 1) : "") + ".json";
    }
    if (own != path) report_other_name(own);
}

void Output::report_other_name(const std::string& path) const {
    log_caution("%s names a file that has been written already; this process writes %s", setting_,
                quoted_text(path).c_str());
}

// The first process to find a file empty makes it its own. The lock covers only that step.
bool Output::claim_json(const std::string& path) {
    Fd file = create(path, O_NONBLOCK);
    const bool is_new = static_cast<bool>(file);
    if (!is_new && is_shared_) return false;
    if (!is_new) file = Fd(checked(::open(path.c_str(), kOpenFlags | O_NONBLOCK, 0666), "open"));
    // Where there are no locks, only its creator may have it.
    if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || !is_new)) {
        return false;
    }
    struct stat facts {};
    checked(::fstat(file.get(), &facts), "fstat");
    if (facts.st_size != 0) return false;

    const std::string head = json_start().append(json_head_) + '[';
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
