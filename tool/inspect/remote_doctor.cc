#include "tool/inspect/remote_doctor.h"

#include <algorithm>
#include <sstream>
#include <vector>

#include "adapter/network/tcp_sockets.h"
#include "base/settings.h"
#include "dapl/adapter_choice.h"
#include "tool/bench/buffer.h"
#include "tool/bench/ia.h"
#include "tool/bench/payload.h"
#include "tool/bench/probe.h"
#include "tool/support/trial.h"

namespace dapple::inspect {
namespace {

using bench::check;
using bench::HostReport;
using bench::ListenReport;

constexpr const char* kUsualIa = "dapple";
constexpr const char* kTcpIa = "dapple-tcp";
constexpr DAT_TIMEOUT kConnectTimeout = 2'000'000;
constexpr DAT_TIMEOUT kTransferTimeout = 5'000'000;
constexpr std::chrono::seconds kLongestSilence{20};

DAT_EVENT next_event(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    if (dat_evd_wait(evd, kTransferTimeout, 1, &event, &more) == DAT_SUCCESS) return event;
    throw std::runtime_error("it connects, but large messages do not arrive. Check the MTUs");
}

// Returns the name of the adapter here.
std::string write_and_read(const std::string& ia_name, ListenReport target) {
    const bench::Buffer buffer(2 * std::size_t{bench::kProbeBytes});
    const auto out = buffer.bytes().first(bench::kProbeBytes);
    const auto in = buffer.bytes().subspan(bench::kProbeBytes, bench::kProbeBytes);
    bench::fill_payload(out, ::getpid());
    const bench::Ia ia(ia_name);
    const bench::Region region = ia.register_memory(buffer.bytes(), DAT_MEM_PRIV_ALL_FLAG);
    DAT_EVD_HANDLE events =
        ia.make_evd(8, static_cast<DAT_EVD_FLAGS>(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG));
    DAT_EP_HANDLE endpoint = ia.make_endpoint(events, events, nullptr);
    check(dat_ep_connect(endpoint, target.address.get(), target.qualifier, kConnectTimeout, 0,
                         nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
          "dat_ep_connect");
    if (next_event(events).event_number != DAT_CONNECTION_EVENT_ESTABLISHED) {
        throw std::runtime_error("it does not connect");
    }
    for (const auto bytes : {out, in}) {
        DAT_LMR_TRIPLET local{reinterpret_cast<DAT_VADDR>(bytes.data()), bench::kProbeBytes,
                              region.local_key};
        const auto post =
            bytes.data() == out.data() ? dat_ep_post_rdma_write : dat_ep_post_rdma_read;
        check(post(endpoint, 1, &local, {}, &target.memory, DAT_COMPLETION_DEFAULT_FLAG), "a post");
        const DAT_EVENT event = next_event(events);
        if (event.event_number != DAT_DTO_COMPLETION_EVENT ||
            event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS) {
            throw std::runtime_error("it connects, but a transfer fails");
        }
    }
    if (!std::ranges::equal(out, in)) throw std::runtime_error("it connects, but corrupts data");
    return ia.attributes().adapter_name;
}

struct Probe {
    bool works;
    std::string text;  // the adapter here, or else the cause
};

// The library's own remedy is left out, since the other tries will show a better one.
Probe probe(const std::string& ia_name, const ListenReport& target) {
    if (const std::string failure = target.failure.get(); !failure.empty()) {
        return {false, "on that host, " + failure + " ('dapple doctor' there says why)"};
    }
    const Trial trial = try_in_child([&] {
        for (const auto& setting : {settings::kLogLevel, settings::kDebugType, settings::kHooks}) {
            ::unsetenv(setting.name);
        }
        if (ia_name != kUsualIa) bench::forget_choice_of_network();
        return write_and_read(ia_name, target);
    });
    if (trial.succeeded || trial.lines.empty()) return {trial.succeeded, trial.result};
    const std::string_view line = without_log_prefix(trial.lines.back());
    return {false, std::string(line.substr(0, line.find(". ")))};
}

std::string assignment(const settings::Setting& setting, const std::string& value) {
    return setting.name + ('=' + value);
}

class RemoteDoctor {
public:
    RemoteDoctor(bench::Control control, Findings& findings)
        : control_(std::move(control)), findings_(findings) {
        control_.send(bench::kProbeVersion);
        if (!control_.has_input(kLongestSilence) || !control_.has_more()) {
            throw std::runtime_error("what listens there is not this version of it");
        }
        there_ = control_.receive<HostReport>();
    }

    // What a program gets is tried first, with both hosts' settings as they are, and judged last.
    void run() {
        const ListenReport usual = listen_there("");
        const Probe as_it_is = probe(kUsualIa, usual);
        adapter_there_ = usual.adapter.get();
        compare_port_ranges();
        try_rdma_ports();
        try_tcp_addresses();

        const std::string subject = "a program's connection to " + there_.host.get();
        if (as_it_is.works) {
            findings_.ok(subject, "it works with the settings as they are, from " + as_it_is.text +
                                      " to " + adapter_there_ + " at " + usual.address.host_text());
        } else {
            findings_.fail(subject, as_it_is.text + ". " + remedy());
        }
    }

private:
    ListenReport listen_there(const std::string& ia) const {
        control_.send(bench::ListenOrder{bench::Name(ia)});
        if (!control_.has_input(kLongestSilence))
            throw std::runtime_error("it has stopped answering");
        return control_.receive<ListenReport>();
    }

    void compare_port_ranges() const {
        const std::string here = settings::text(settings::kTcpPorts);
        if (here == there_.port_range.get()) return;
        findings_.fail(settings::kTcpPorts.name, "it is \"" + here + "\" here and \"" +
                                                     there_.port_range.get() +
                                                     "\" there. Make it the same on every host.");
    }

    void try_rdma_ports() {
        std::vector<std::string> here;
        const Trial listing = try_in_child([] { return joined(listed_built_in_names(), "\n"); });
        std::istringstream names(listing.succeeded ? listing.result : "");
        for (std::string name; std::getline(names, name);) {
            if (!needs_no_device(name)) here.push_back(name);
        }
        has_rdma_here_ = !here.empty();
        const bool has_any_there = !there_.rdma_ias.front().get().empty();
        if (here.empty() || !has_any_there) {
            return findings_.skip("verbs", !here.empty() ? "that host has no working RDMA port"
                                           : has_any_there
                                               ? "this host has no working RDMA port"
                                               : "neither host has a working RDMA port");
        }
        for (const bench::Name& each : there_.rdma_ias) {
            if (each.get().empty()) break;
            const ListenReport target = listen_there(each.get());
            for (const std::string& own : here) try_rdma_port(own, each.get(), target);
        }
    }

    void try_rdma_port(const std::string& own, const std::string& other,
                       const ListenReport& target) {
        const std::string setting =
            assignment(settings::kAdapter, own) +
            (own == other ? " on every host"
                          : " here and " + assignment(settings::kAdapter, other) + " there");
        note(own + " to " + other + " at " + target.address.host_text(), probe(own, target),
             setting);
    }

    void try_tcp_addresses() {
        const bool is_this_host = network::local_address(control_.socket())
                                      .same_host(network::remote_address(control_.socket()));
        ListenReport target = listen_there(kTcpIa);
        // The usual IA uses shared memory within a host, so it is the better where both have it.
        const bool needs_adapter = adapter_there_ != kUsualIa || has_rdma_here_ ||
                                   !settings::text(settings::kAdapter).empty();
        for (const HostReport::Interface& each : there_.interfaces) {
            if (each.name.get().empty()) break;
            const std::string subject =
                "TCP to " + each.address.host_text() + " on " + each.name.get();
            if (!is_this_host && each.address.is_local()) {
                findings_.skip(subject, "this host has that address too");
                continue;
            }
            target.address = each.address;
            note(subject, probe(kTcpIa, target),
                 (needs_adapter ? assignment(settings::kAdapter, kTcpIa) + " and " : "") +
                     assignment(settings::kTcpInterface, each.subnet.get()) + " on every host");
        }
    }

    void note(const std::string& subject, const Probe& result, const std::string& setting) {
        if (!result.works) return findings_.warn(subject, result.text);
        findings_.ok(subject, "it connects and carries checked data. To use it, set " + setting);
        if (first_working_.empty()) first_working_ = setting;
    }

    // The two hosts have talked on one port, so something keeps them from the others.
    std::string remedy() const {
        if (!first_working_.empty()) return "Set " + first_working_ + '.';
        return "No way connects, so a firewall is likely. Set " +
               assignment(settings::kTcpPorts, "FIRST-LAST") +
               " on every host, to a range that it leaves open.";
    }

    const bench::Control control_;
    Findings& findings_;
    HostReport there_;
    std::string adapter_there_;
    bool has_rdma_here_ = false;
    std::string first_working_;
};

}  // namespace

void check_remote_host(const std::string& host, std::uint16_t port, Findings& findings) try {
    RemoteDoctor(bench::Control::connect(host, port), findings).run();
} catch (const std::runtime_error& error) {
    findings.fail("dapple bench serve",
                  error.what() +
                      std::string(". Start it on that host. Behind a firewall, give both "
                                  "commands the open range in ") +
                      settings::kTcpPorts.name + '.');
}

}  // namespace dapple::inspect
