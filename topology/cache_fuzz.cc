// A libFuzzer target, for caches and for text: scripts/fuzz //topology:cache_fuzz SECONDS

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "topology/cache.h"
#include "topology/routes.h"

namespace dapple::topology {
namespace {

constexpr std::size_t kPortsToPair = 16;

void require(bool condition) {
    if (!condition) std::abort();
}

Cache read_bytes(std::string_view bytes) {
    static const Fd file(checked(::memfd_create("cache", MFD_CLOEXEC), "memfd_create"));
    require(::pwrite(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes));
    checked(::ftruncate(file.get(), std::ssize(bytes)), "ftruncate");
    return read_cache(file);
}

void check_paths(const Fabric& fabric) {
    Routes routes(fabric);
    std::vector<Routes::End> ends;
    for (const Port& port : fabric.ports) {
        if (!fabric.is_end(port) || ends.size() >= kPortsToPair) continue;
        if (const auto end = routes.by_guid(port.guid)) ends.push_back(*end);
        if (const auto end = routes.by_lid(port.lid + 1)) ends.push_back(*end);
    }
    for (const Routes::End& source : ends) {
        for (const Routes::End& destination : ends) {
            const auto path = routes.path(source, destination);
            if (!path) continue;
            require(path->hops <= fabric.nodes.size() + 1);
            require((path->mtu_code != 0 ? mtu_bytes(path->mtu_code) : 0) == path->mtu_bytes);
            require((path->rate_code != 0 ? rate_mbps(path->rate_code) : 0) == path->rate_mbps);
        }
    }
}

void check(std::string_view bytes) {
    Fabric fabric;
    try {
        fabric = read_bytes(bytes).fabric;
    } catch (const DamagedCache& error) {
        const std::string_view message = error.what();
        require(message.find("offset") != message.npos || message.find("line") != message.npos);
        return;
    }
    // Whatever was kept is consistent, so it survives another trip whole.
    require(read_bytes(encode_cache(fabric)).fabric == fabric);
    check_paths(fabric);
}

}  // namespace
}  // namespace dapple::topology

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    dapple::topology::check({data, size});
    return 0;
}
