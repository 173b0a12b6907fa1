// `dapple doctor`

#include <algorithm>
#include <sstream>

#include "base/quoting.h"
#include "dapl/adapter_choice.h"
#include "tool/bench/benchmarks.h"
#include "tool/inspect/commands.h"
#include "tool/inspect/fabric/fabric_doctor.h"
#include "tool/inspect/host_checks.h"
#include "tool/inspect/remote_doctor.h"
#include "tool/inspect/survey.h"

namespace dapple::inspect {
namespace {

constexpr const char* kDoctorExamples = R"(
  dapple doctor
  srun dapple doctor        with the limits and the devices that a batch job gets
  dapple doctor node02      each way to that host, where 'dapple bench serve' is waiting
  dapple doctor --fabric    each connection manager and each operation, on this host's ports
  dapple doctor --fabric --listen 0.0.0.0    on one host, and then on another:
  dapple doctor --fabric --server HOST

The exit status is 1 if a check has FAILED, and 0 if there are only warnings.)";

// Enough for shared memory to copy directly, and for TCP to need several frames.
constexpr std::uint32_t kTransferBytes = 256 * 1024;
// With more dead lines of one kind than this, one stands for them all.
constexpr std::size_t kMostDeadLinesShown = 3;

std::string counted(std::size_t count, const std::string& noun) {
    return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

void check_conf(const ConfReport& conf, const std::vector<IaReport>& lines, Findings& findings) {
    for (const std::string& problem : conf.problems) findings.fail("dat.conf", problem);

    const std::size_t alive = std::ranges::count_if(lines, &IaReport::opens);
    const std::string file = quoted_text(conf.path);
    if (alive != 0 || (lines.empty() && conf.problems.empty() && conf.hidden.empty())) {
        findings.ok("dat.conf", file + " has " + counted(alive, "working line") +
                                    (conf.dat1_only ? ", for DAT 1.2 programs only" : ""));
    }
    if (!conf.hidden.empty()) {
        findings.warn("dat.conf", file + " has " + counted(conf.hidden.size(), "hidden line") +
                                      (conf.hidden.size() == 1 ? ", " : ", such as ") +
                                      quoted_text(conf.hidden.front()) +
                                      ": a built-in IA or an earlier file has the name. To use "
                                      "the line, rename it or point DAT_OVERRIDE at this file");
    }
    for (auto [remedy, causes] : group_failures(lines)) {
        std::string lead = file + " has a dead line, ";
        if (causes.size() > kMostDeadLinesShown) {
            lead = file + " has " + counted(causes.size(), "dead line") +
                   " that 'dapple info' lists, such as ";
            causes.resize(1);
        }
        for (const Fact& line : causes) {
            findings.warn("dat.conf", lead + quoted_text(line.name) + ": " + line.value +
                                          (remedy.empty() ? "" : ". " + remedy));
        }
    }
}

void check_confs(const Survey& survey, Findings& findings) {
    if (survey.files().empty()) findings.ok("dat.conf", "there is none, and none is needed");
    for (const ConfReport& file : survey.files()) check_conf(file, survey.ias_of(file), findings);
}

bool is_port(const IaReport& ia) { return ia.library.empty() && !needs_no_device(ia.name); }

void check_built_in_ias(const Survey& survey, Findings& findings) {
    if (const std::string caution = no_device_caution(); !caution.empty()) {
        findings.warn("RDMA devices",
                      caution + " Until then, the IA \"dapple\" uses shared memory and TCP.");
    }
    // Many a host has a second port with no cable.
    const bool some_port_opens = std::ranges::any_of(
        survey.ias(), [](const IaReport& ia) { return is_port(ia) && ia.opens(); });
    for (const IaReport& ia : survey.ias()) {
        if (!ia.library.empty()) continue;
        if (!ia.opens()) {
            const bool is_spare =
                is_port(ia) && (some_port_opens || !unsuitable_device(ia.name).empty());
            (findings.*(is_spare ? &Findings::warn : &Findings::fail))(ia.name, ia.reason);
        } else if (is_port(ia)) {
            const Trial caution = try_in_child([&] { return port_caution(ia.name); });
            if (!caution.result.empty()) findings.warn(ia.name, caution.result);
        }
    }
}

std::string transfer(const std::string& ia) {
    using bench::Operation;
    bench::Options options{.ia = ia,
                           .duration = {.iterations = 2},
                           .job = {.window = 2, .check_payload = 1},
                           .operations = {Operation::send, Operation::write, Operation::read},
                           .sizes = {kTransferBytes}};
    std::ostringstream unread;
    bench::Report report(unread, bench::Format::csv);
    bench::bench_pair(options, report);
    return {};
}

void check_transfers(const Survey& survey, Findings& findings) {
    for (const IaReport& ia : survey.ias()) {
        if (!ia.opens()) continue;
        if (!ia.takes_dat2()) {
            findings.ok(ia.name, "it opens for DAT 1.2 programs only, so no transfer is tried");
            continue;
        }
        const std::string where = " on " + quoted_text(ia.device) + " at " + ia.address;
        const Trial trial = Survey::try_plainly(ia, [&] { return transfer(ia.name); });
        if (trial.succeeded) {
            findings.ok(ia.name, "two processes sent, wrote and read checked data" + where);
        } else {
            const std::string explanation = survey.explanation_in(trial);
            findings.fail(ia.name, "a transfer" + where + " failed: " + trial.result + ". " +
                                       (explanation.empty()
                                            ? "'dapple run --hooks trace -- dapple bench latency' "
                                              "with --ia shows each call."
                                            : explanation));
        }
    }
}

constexpr std::uint32_t kNoPort = UINT32_MAX;

struct DoctorOptions : FabricOptions {
    bool fabric = false;
    std::string host;
    std::uint32_t given_port = kNoPort;
};

void choose_port(DoctorOptions& options) {
    if (!options.host.empty()) options.port = bench::Options().port;
    if (options.given_port == kNoPort) return;
    if (!options.fabric && options.host.empty()) {
        throw std::invalid_argument("--port requires a host, or --fabric");
    }
    options.port = options.given_port;
}

void doctor(DoctorOptions options) {
    choose_port(options);
    Findings findings;
    if (options.fabric) findings.ok("system", system_summary());
    check_settings(findings);
    if (options.host.empty()) {
        check_libraries(findings);
        check_locked_memory(findings);
    }
    if (!options.host.empty()) {
        check_remote_host(options.host, options.port, findings);
    } else if (options.fabric) {
        check_fabric(options, findings);
    } else {
        check_direct_copy(findings);
        const Survey survey;
        check_confs(survey, findings);
        check_built_in_ias(survey, findings);
        check_transfers(survey, findings);
    }

    const std::string warnings = counted(findings.warnings(), "warning");
    if (findings.failures() != 0) {
        throw std::runtime_error(counted(findings.failures(), "check") + " failed, with " +
                                 warnings);
    }
    std::cout << "No check failed, with " << warnings << ".\n";
}

}  // namespace

void add_doctor_command(cli::Command top) {
    const cli::Command command = top.add_command(
        "doctor", "Look for the usual faults, give their remedies, and try a transfer on each IA");
    command.set_examples(kDoctorExamples);
    DoctorOptions& options = command.make<DoctorOptions>();
    const cli::Option fabric = command.add_flag(
        "--fabric", options.fabric, "Try each connection manager and operation on the RDMA ports");
    command.add_option("host", options.host, "Try the ways to the `dapple bench serve` there")
        .excludes(fabric);
    command.add_option("--ia", options.ia, "The one port to try, such as dapple-mlx5_0-1")
        .needs(fabric);
    const cli::Option server =
        command.add_option("--server", options.server, "The second host to try them with")
            .needs(fabric);
    command.add_option("--listen", options.listen, "Be that second host, at this local address")
        .needs(fabric)
        .excludes(server);
    command
        .add_option("--port", options.given_port,
                    "The TCP port at which the two hosts agree on the work")
        .range(0U, 65535U)
        .show_default("18520, or 18521 with --fabric");
    command.set_action([&options] { doctor(options); });
}

}  // namespace dapple::inspect
