#include <unistd.h>

#include <algorithm>
#include <ostream>

#include "base/quoting.h"
#include "tool/topo/actions.h"
#include "tool/topo/words.h"
#include "topology/cache.h"

namespace dapple::topo {

void convert(const Options& options, std::ostream& out) {
    using namespace topology;
    // The two names are easily swapped, and the text may be the only copy.
    if (::access(options.cache.c_str(), F_OK) == 0 && !is_cache(options.cache)) {
        throw std::runtime_error(quoted_text(options.cache) +
                                 " exists and is not a cache, so it is left as it is. The text "
                                 "comes first, and then the cache to write.");
    }
    const Fabric fabric = load_cache(options.text).fabric;
    save_cache(fabric, options.cache, options.no_overwrite ? IfExists::fail : IfExists::replace);

    const auto ports = [&](const auto& lacks) {
        return std::ranges::count_if(fabric.ports, [&](const Port& port) {
            return port.state() == PortState::active && lacks(port);
        });
    };
    out << census_text(fabric)
        << "\nactive ports with no MTU: " << ports([](const Port& port) { return port.mtu() == 0; })
        << ", with no LID: "
        << ports([&](const Port& port) { return fabric.is_end(port) && port.lid == 0; }) << '\n';
}

}  // namespace dapple::topo
