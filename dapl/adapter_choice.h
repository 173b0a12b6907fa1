#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "adapter/adapter.h"
#include "adapter/network/presence.h"

// The one place that knows every adapter.
namespace dapple {

struct AdapterChoice {
    enum class Kind : std::uint8_t {
        built_in,     // `name` is a built-in IA's, or a port's GUID
        ofa_device,   // `name` is the instance data of an OFA DAPL line: "mlx4_0 1" or "ib0 0"
        ofa_sockets,  // likewise, for one of its providers that do without rdma_cm
        ofa_ud        // likewise, for libdaploucm
    };

    Kind kind;
    std::string name;
    network::Families families = network::Families::ipv4_or_ipv6;

    bool operator==(const AdapterChoice&) const = default;
};

// The built-in IAs for a program that opens every IA and spreads its traffic over them, best
// first. Each reaches other hosts, and none is software beside a device.
std::vector<std::string> listed_built_in_names();

// All of them, even ports that cannot open. Reads only sysfs, so the process may fork afterwards.
std::vector<std::string> built_in_names();

// The complaint that `setting` has a value which is none of those, with the nearest and the rest.
std::string not_built_in(std::string_view setting, std::string_view value);

// "set DAPPLE_ADAPTER to one of: ...", to end a complaint with.
std::string how_to_pick_another();

// Whether the name has the form of a built-in IA's, present or not.
bool is_built_in_name(std::string_view name);

// Whether it is one of the built-in IAs that every host has.
bool needs_no_device(std::string_view name);

// What may surprise someone although opens work, with the remedy. Empty if nothing does.
std::string no_device_caution();
std::string locked_memory_caution();
std::string verbs_library_caution();
std::string port_caution(std::string_view built_in_name);

// Why the device of that IA can never serve DAT. Empty if it can. Reads only sysfs.
std::string unsuitable_device(std::string_view built_in_name);

// What opens would say of the settings that name network interfaces and ports.
std::vector<std::string> network_mistakes();

// Whether opening it should work. Prints nothing.
bool is_working(const AdapterChoice& choice);

// Which build of the posts and the dequeue serves an adapter: see data_path/transport.h.
enum class DataPath : std::uint8_t { soft, verbs };
inline constexpr std::size_t kDataPathCount = 2;

struct OpenAdapter {
    std::unique_ptr<adapter::Adapter> adapter;
    DataPath data_path;
};

// An IA that is absent gets DAT_PROVIDER_NOT_FOUND, with advice on how to pick another.
OpenAdapter open_adapter(const AdapterChoice& choice, Reactor& reactor,
                         adapter::AdapterObserver& observer);

}  // namespace dapple
