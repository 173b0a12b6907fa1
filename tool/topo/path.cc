#include <charconv>
#include <ostream>

#include "base/quoting.h"
#include "tool/topo/actions.h"
#include "tool/topo/words.h"
#include "topology/cache.h"
#include "topology/routes.h"

namespace dapple::topo {
namespace {

using namespace topology;

std::optional<Lid> parse_lid(std::string_view text) {
    // A GUID is written out in full, so a short hexadecimal number is a LID.
    const bool is_hex = text.starts_with("0x") && text.size() <= sizeof "0xffff" - 1;
    if (is_hex) text.remove_prefix(2);
    Lid lid = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), lid, is_hex ? 16 : 10);
    if (error != std::errc() || end != text.end()) return std::nullopt;
    return lid;
}

// Turns what a person typed into a port.
class Directory {
public:
    Directory(const Fabric& fabric, const Routes& routes) : fabric_(fabric), routes_(routes) {}

    Routes::End find(const std::string& text) const {
        if (const auto end = by_address(text)) return *end;
        const std::optional<Guid> guid = parse_guid(text);
        const Node* node = only_node(
            text, [&](const Node& each) { return each.guid == guid || each.name() == text; });
        // By custom an adapter is called "HOST DEVICE".
        const std::string host = text + ' ';
        if (node == nullptr) {
            node = only_node(text, [&](const Node& each) { return each.name().starts_with(host); });
        }
        if (node == nullptr) {
            throw std::runtime_error(quoted_text(text) +
                                     " names no active port and no node in the cache. "
                                     "'dapple topo show' lists them.");
        }
        for (const Port& port : fabric_.ports_of(*node)) {
            if (const auto end = routes_.by_guid(port.guid)) return *end;
        }
        throw std::runtime_error(node_text(*node) + " has no active port in the cache");
    }

private:
    std::optional<Routes::End> by_address(const std::string& text) const {
        if (const auto lid = parse_lid(text)) return routes_.by_lid(*lid);
        if (const auto guid = parse_guid(text)) return routes_.by_guid(*guid);
        if (const auto gid = parse_gid(text)) return routes_.by_gid(*gid);
        return std::nullopt;
    }

    template <typename Matches>
    const Node* only_node(const std::string& text, Matches matches) const {
        const Node* found = nullptr;
        for (const Node& node : fabric_.nodes) {
            if (!matches(node)) continue;
            if (found != nullptr) {
                throw std::runtime_error(quoted_text(text) + " could be " + node_text(*found) +
                                         " or " + node_text(node) + ". Give a GUID or a LID.");
            }
            found = &node;
        }
        return found;
    }

    const Fabric& fabric_;
    const Routes& routes_;
};

}  // namespace

void path(const Options& options, std::ostream& out) {
    const Fabric fabric = load_cache(options.cache).fabric;
    Routes routes(fabric);
    const Directory directory(fabric, routes);
    const Routes::End source = directory.find(options.source);
    const auto found = routes.path(source, directory.find(options.destination));
    if (!found) {
        throw std::runtime_error("no active links join " + quoted_text(options.source) + " to " +
                                 quoted_text(options.destination) +
                                 ". 'dapple topo check' lists the faults.");
    }
    const char* unknown = options.json ? "null" : "unknown";
    const auto text = [&](unsigned value) { return number_text(value, unknown); };
    const bool has_rate = found->rate_mbps != 0;
    if (options.json) {
        out << R"({"slid": )" << text(found->slid) << R"(, "dlid": )" << text(found->dlid)
            << R"(, "hops": )" << found->hops << R"(, "mtu": )" << text(found->mtu_bytes)
            << R"(, "rate_gbps": )" << (has_rate ? gbps_text(found->rate_mbps) : unknown)
            << R"(, "mtu_code": )" << text(found->mtu_code) << R"(, "rate_code": )"
            << text(found->rate_code) << "}\n";
    } else {
        out << "LID " << text(found->slid) << " to LID " << text(found->dlid) << ": hops "
            << found->hops << ", MTU " << text(found->mtu_bytes) << ", "
            << (has_rate ? gbps_text(found->rate_mbps) + " Gb/s" : "rate unknown") << '\n';
    }
}

}  // namespace dapple::topo
