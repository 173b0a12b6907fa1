#include <fcntl.h>
#include <infiniband/umad_sa.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "base/optional_library/optional_library.h"
#include "topology/inventory.h"
#include "topology/sa_query.h"

#define DAPPLE_LIBIBUMAD_CALLS(EACH) \
    EACH(umad_close_port)            \
    EACH(umad_get_fd)                \
    EACH(umad_get_mad)               \
    EACH(umad_get_port)              \
    EACH(umad_init)                  \
    EACH(umad_open_port)             \
    EACH(umad_poll)                  \
    EACH(umad_recv)                  \
    EACH(umad_register)              \
    EACH(umad_release_port)          \
    EACH(umad_send)                  \
    EACH(umad_set_addr)              \
    EACH(umad_set_pkey)              \
    EACH(umad_size)                  \
    EACH(umad_status)

namespace dapple::topology {
namespace loaded {

DAPPLE_LIBIBUMAD_CALLS(DAPPLE_IMPORT)
constexpr auto kCalls = std::to_array<Import*>({DAPPLE_LIBIBUMAD_CALLS(DAPPLE_IMPORT_ADDRESS)});
constinit OptionalLibrary libibumad({"libibumad.so.3", "libibumad3", "libibumad"}, kCalls);

}  // namespace loaded

namespace {

constexpr int kGeneralServicesQueuePair = 1;
constexpr std::uint16_t kFullMember = 0x8000;

// libibumad returns a negative errno.
int checked_umad(int result, const char* what) {
    if (result < 0) throw std::system_error(-result, std::generic_category(), what);
    return result;
}

int milliseconds_until(Deadline deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    return std::clamp<std::int64_t>(left.count(), 0, INT32_MAX);
}

// Closing it also ends its agents.
class UmadFile : NonMovable {
public:
    explicit UmadFile(const LocalPort& port)
        : id_(checked_umad(loaded::umad_open_port(port.device.c_str(), port.number),
                           "cannot open /dev/infiniband/umad*")) {
        ::fcntl(loaded::umad_get_fd(id_), F_SETFD, FD_CLOEXEC);
    }
    ~UmadFile() { loaded::umad_close_port(id_); }

    int id() const { return id_; }

private:
    int id_;
};

class UmadChannel : public SaChannel {
public:
    explicit UmadChannel(const LocalPort& port)
        : port_(port),
          file_(port),
          agent_(checked_umad(loaded::umad_register(file_.id(), UMAD_CLASS_SUBN_ADM,
                                                    UMAD_SA_CLASS_VERSION, 0, nullptr),
                              "umad_register")) {}

    void send(const Mad& request, Deadline deadline) override {
        std::ranges::fill(buffer_, 0);
        address_to_sa();
        std::memcpy(loaded::umad_get_mad(buffer_.data()), request.data(), request.size());
        // With no time-out, the kernel would expect no reply and discard it.
        checked_umad(loaded::umad_send(file_.id(), agent_, buffer_.data(), request.size(),
                                       std::max(milliseconds_until(deadline), 1), 0),
                     "umad_send");
    }

    std::optional<Mad> receive(Deadline deadline) override {
        while (const int wait = milliseconds_until(deadline)) {
            int length = sizeof(Mad);
            errno = 0;
            // It would report a signal as EIO, if it did the waiting too.
            const int ready = loaded::umad_poll(file_.id(), wait);
            if (ready == -ETIMEDOUT || (ready < 0 && errno == EINTR)) continue;
            checked_umad(ready, "umad_poll");
            checked_umad(loaded::umad_recv(file_.id(), buffer_.data(), &length, 0), "umad_recv");
            // A request that timed out comes back with a status.
            if (loaded::umad_status(buffer_.data()) != 0) continue;
            Mad reply{};
            std::memcpy(reply.data(), loaded::umad_get_mad(buffer_.data()),
                        std::clamp<int>(length, 0, reply.size()));
            return reply;
        }
        return std::nullopt;
    }

private:
    // Looked up each time, since a standby manager may have taken over.
    void address_to_sa() {
        umad_port_t now{};
        checked_umad(loaded::umad_get_port(port_.device.c_str(), port_.number, &now),
                     "umad_get_port");
        const std::unique_ptr<umad_port_t, decltype(&::umad_release_port)> owner(
            &now, loaded::umad_release_port);
        if (now.sm_lid == 0) throw std::runtime_error("the port has no subnet manager");
        loaded::umad_set_addr(buffer_.data(), now.sm_lid, kGeneralServicesQueuePair, now.sm_sl,
                              UMAD_QKEY);

        const std::span pkeys(now.pkeys, now.pkeys_size);
        const auto found = std::ranges::find_if(pkeys, [](std::uint16_t pkey) {
            return (pkey | kFullMember) == Path::kDefaultPartition;
        });
        loaded::umad_set_pkey(buffer_.data(), found == pkeys.end() ? 0 : found - pkeys.begin());
    }

    LocalPort port_;
    UmadFile file_;
    int agent_;
    // After `file_`, since the first open settles the header's size.
    std::vector<std::uint8_t> buffer_ =
        std::vector<std::uint8_t>(loaded::umad_size() + sizeof(Mad));
};

}  // namespace

std::string sa_library_obstacle() { return loaded::libibumad.load(); }

std::unique_ptr<SaChannel> open_sa_channel(Guid port) {
    const auto local = find_local_port(port);
    if (!local || !local->infiniband) {
        throw std::runtime_error("that is not an InfiniBand port of this host");
    }
    if (const std::string why = sa_library_obstacle(); !why.empty()) throw std::runtime_error(why);
    checked_umad(loaded::umad_init(), "umad_init");
    return std::make_unique<UmadChannel>(*local);
}

}  // namespace dapple::topology
