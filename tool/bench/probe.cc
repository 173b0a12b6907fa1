#include "tool/bench/probe.h"

#include <algorithm>
#include <optional>
#include <span>
#include <stdexcept>

#include "adapter/network/interfaces.h"
#include "base/process_name.h"
#include "base/settings.h"
#include "tool/bench/buffer.h"
#include "tool/bench/ia.h"

namespace dapple::bench {
namespace {

constexpr DAT_COUNT kProbeEvdLength = 64;
constexpr DAT_TIMEOUT kGlance = 20'000;

void list_rdma_ias(HostReport& report) {
    std::array<DAT_PROVIDER_INFO, std::tuple_size_v<decltype(report.rdma_ias)>> entries{};
    std::array<DAT_PROVIDER_INFO*, entries.size()> pointers{};
    std::ranges::transform(entries, pointers.begin(), [](auto& entry) { return &entry; });
    DAT_COUNT count = 0;
    check(dat_registry_list_providers(pointers.size(), &count, pointers.data()),
          "dat_registry_list_providers");
    Name* next = report.rdma_ias.data();
    for (const DAT_PROVIDER_INFO& entry : std::span(entries).first(count)) {
        const std::string_view name = entry.ia_name;
        if (name.starts_with("dapple-") && name != "dapple-tcp" && name != "dapple-shm") {
            *next++ = Name(name);
        }
    }
}

HostReport describe_host() {
    HostReport report{Name(host_name().data()), Name(settings::text(settings::kTcpPorts))};
    std::size_t count = 0;
    for (const network::InterfaceAddress& each : network::interface_addresses()) {
        if (!each.is_up || !each.is_routable() || count == report.interfaces.size()) continue;
        report.interfaces[count++] = {Name(each.interface), Name(each.subnet()), each.address};
    }
    list_rdma_ias(report);
    return report;
}

// An IA that accepts every connection, for the caller to write and read its memory.
class ProbeTarget {
public:
    explicit ProbeTarget(const std::string& name) : ia_(name) {}

    ListenReport listen() const {
        const Region region = ia_.register_memory(buffer_.bytes(), DAT_MEM_PRIV_ALL_FLAG);
        ListenReport report{
            .adapter = Name(ia_.attributes().adapter_name),
            .address =
                SocketAddress::from(ia_.attributes().ia_address_ptr).value_or(SocketAddress()),
            .memory = {reinterpret_cast<DAT_VADDR>(buffer_.data()), kProbeBytes,
                       region.remote_key}};
        DAT_PSP_HANDLE listener = DAT_HANDLE_NULL;
        check(dat_psp_create_any(ia_.handle(), &report.qualifier, events_, DAT_PSP_CONSUMER_FLAG,
                                 &listener),
              "dat_psp_create_any");
        return report;
    }

    void accept_until_told(const Control& control) const {
        DAT_EVD_HANDLE completions = ia_.make_evd(kProbeEvdLength, DAT_EVD_DTO_FLAG);
        while (!control.has_input({})) {
            DAT_EVENT event{};
            DAT_COUNT more = 0;
            if (dat_evd_wait(events_, kGlance, 1, &event, &more) != DAT_SUCCESS ||
                event.event_number != DAT_CONNECTION_REQUEST_EVENT) {
                continue;
            }
            check(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle,
                                ia_.make_endpoint(completions, events_, nullptr), 0, nullptr),
                  "dat_cr_accept");
        }
    }

private:
    const Buffer buffer_{kProbeBytes};  // which outlives the IA
    const Ia ia_;
    DAT_EVD_HANDLE events_ = ia_.make_evd(
        kProbeEvdLength, static_cast<DAT_EVD_FLAGS>(DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG));
};

// The doctor may name only what was offered, since a line of dat.conf can load any library.
std::string ia_for(const ListenOrder& order, const HostReport& report, const std::string& usual) {
    std::string name = order.ia.get();
    if (name.empty()) return usual;
    if (name != "dapple-tcp" && std::ranges::count(report.rdma_ias, name, &Name::get) == 0) {
        throw std::invalid_argument("the client asked for an IA that was not offered");
    }
    forget_choice_of_network();
    return name;
}

}  // namespace

void forget_choice_of_network() {
    ::unsetenv(settings::kAdapter.name);
    ::unsetenv(settings::kTcpInterface.name);
}

void answer_probes(const std::string& usual_ia, const Control& control) {
    const HostReport report = describe_host();
    control.send(report);
    while (control.has_more()) {
        const std::string name = ia_for(control.receive<ListenOrder>(), report, usual_ia);
        std::optional<ProbeTarget> target;
        ListenReport answer{};
        try {
            answer = target.emplace(name).listen();
        } catch (const std::runtime_error& error) {
            answer.failure = Text<256>(error.what());
        }
        control.send(answer);
        if (target) target->accept_until_told(control);
    }
}

}  // namespace dapple::bench
