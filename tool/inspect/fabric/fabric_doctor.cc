#include "tool/inspect/fabric/fabric_doctor.h"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/memory_file.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "base/small_files.h"
#include "dapl/adapter_choice.h"
#include "tool/inspect/fabric/exercises.h"
#include "tool/inspect/fabric/path_check.h"
#include "tool/support/installation.h"
#include "tool/support/trial.h"

namespace dapple::inspect {
namespace {

using bench::Control;
using topology::LocalPort;

// How long the second host waits for the first, and then for each next exercise.
constexpr std::chrono::seconds kFirstCallWait{300};
constexpr std::chrono::seconds kNextCallWait{90};

struct Manager {
    const char* name;  // as the attribute DAPPLE_CONNECTION_MANAGER has it
    const char* library;
    const char* need;
};
constexpr std::array<Manager, 3> kManagers{{{"rdma_cm", "libdaplofa", "an IP address"},
                                            {"sockets", "libdaploscm", "InfiniBand or RoCE"},
                                            {"ud", "libdaploucm", "InfiniBand"}}};

// What the first host asks of the second, on a connection of its own.
struct Task {
    static constexpr std::uint32_t kMagic = 0xda991e01;  // its last byte is a version

    std::uint32_t magic = kMagic;
    std::uint32_t manager = 0;
    std::uint32_t exercise = 0;
    std::uint32_t is_farewell = 0;
};

std::string ia_name_of(const LocalPort& port) {
    return "dapple-" + port.device + '-' + std::to_string(port.number);
}

// In a trial's process, makes each manager's name an IA on that port, as a site's dat.conf would.
void define_ias(const LocalPort& port) {
    std::string lines;
    for (const Manager& manager : kManagers) {
        lines += manager.name + (" u2.0 nonthreadsafe default " + std::string(manager.library)) +
                 ".so.2 dapl.2.0 \"" + port.device + ' ' + std::to_string(port.number) +
                 "\" \"\"\n";
    }
    static const Fd file = create_memory_file("dat.conf");
    checked(::write(file.get(), lines.data(), lines.size()), "write");
    using namespace settings;
    ::setenv(kConfFile.name, ("/proc/self/fd/" + std::to_string(file.get())).c_str(), 1);
    for (const Setting& setting : {kAdapter, kHooks, kUdSockets}) ::unsetenv(setting.name);
}

// Returns why it was not tried, or nothing.
std::string play(const Task& task, const Control& control, bool leads) try {
    const Manager& manager = kManagers.at(task.manager);
    Player player(manager.name, control, leads);
    if (player.ia().named_attribute("DAPPLE_CONNECTION_MANAGER") != manager.name) {
        throw NotOffered(std::string("it needs a port with ") + manager.need);
    }
    exercises()[task.exercise].play(player);
    player.meet();
    return {};
} catch (const NotOffered& absence) {
    Player::resign(control, absence);
    return absence.what();
} catch (const std::exception& error) {
    Player::resign(control, error);
    throw;
}

// Each is in processes of its own, so that one that breaks, hangs or crashes spoils no other.
Trial lead(const FabricOptions& options, const LocalPort& port, const Task& task) {
    return try_in_child([&] {
        define_ias(port);
        if (!options.server.empty()) {
            const Control control = Control::connect(options.server, options.port);
            control.send(task);
            return play(task, control, true);
        }
        const bench::LocalPeer follower([&](const Control& control) {
            try {
                play(task, control, false);
            } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the leader was told
            }
        });
        return play(task, follower.control(), true);
    });
}

std::string with_output(const std::string& text, const Trial& trial) {
    std::vector<std::string> said;
    for (const std::string& line : trial.lines) {
        if (std::ranges::count(said, line) == 0) said.push_back(line);
    }
    return said.empty() ? text : text + ". " + joined(said, " ");
}

// False if the exercise was not done.
bool report(const std::string& ia, const Task& task, const Trial& trial, Findings& findings) {
    const std::string subject =
        ia + ", " + kManagers[task.manager].name + ", " + exercises()[task.exercise].name;
    if (!trial.succeeded) {
        findings.fail(subject, with_output(trial.result, trial));
    } else if (!trial.result.empty()) {
        findings.skip(subject, trial.result);
    } else {
        findings.ok(subject, with_output("checked", trial));
    }
    return trial.succeeded && trial.result.empty();
}

void exercise_port(const FabricOptions& options, const LocalPort& port, Findings& findings) {
    bool has_connected = false;
    const int failures = findings.failures();
    for (Task task; task.manager != kManagers.size(); ++task.manager) {
        for (task.exercise = 0; task.exercise != exercises().size(); ++task.exercise) {
            const bool is_done =
                report(ia_name_of(port), task, lead(options, port, task), findings);
            if (!is_done && task.exercise == 0) break;
            has_connected = true;
        }
    }
    if (!has_connected && findings.failures() == failures) {
        findings.fail(ia_name_of(port), "the two ports have no connection manager in common");
    }
}

void say_farewell(const FabricOptions& options) {
    try_in_child([&] {
        Control::connect(options.server, options.port).send(Task{.is_farewell = 1});
        return std::string();
    });
}

Task hear_task(const Control& control) {
    const Task task = control.has_input(kNextCallWait) ? control.receive<Task>() : Task{0};
    if (task.magic != Task::kMagic || task.manager >= kManagers.size() ||
        task.exercise >= exercises().size()) {
        throw std::runtime_error("the caller is not 'dapple doctor --fabric' of this release");
    }
    return task;
}

void follow(const FabricOptions& options, const LocalPort& port, Findings& findings) {
    const bench::Listener listener(options.listen, options.port);
    std::cout << "Waiting for the other host on port " << listener.port() << '\n' << std::flush;
    for (auto wait = kFirstCallWait; listener.has_caller(wait); wait = kNextCallWait) {
        const Control control = listener.accept();
        const Task task = hear_task(control);
        if (task.is_farewell != 0) return;
        const Trial trial = try_in_child([&] {
            define_ias(port);
            return play(task, control, false);
        });
        report(ia_name_of(port), task, trial, findings);
    }
    findings.fail("the other host", "it did not call in time");
}

// False if it cannot be opened.
bool describe(const LocalPort& port, Findings& findings) {
    const std::string device = topology::kDevicesFolder + ('/' + port.device) + '/';
    const std::string folder = device + "ports/" + std::to_string(port.number) + '/';
    std::vector<std::string> facts;
    for (const std::string& file : {device + "hca_type", device + "board_id", device + "fw_ver",
                                    folder + "link_layer", folder + "rate", folder + "lid"}) {
        const std::string value = first_line(file);
        if (!value.empty()) facts.push_back(file.substr(file.rfind('/') + 1) + ' ' + value);
    }
    const Trial trial = try_in_child([&] {
        define_ias(port);
        const bench::Ia ia("sockets");
        return "driver " + ia.named_attribute("DAPPLE_DRIVER") + ", MTU " +
               ia.named_attribute("DAT_IB_TRANSPORT_MTU") + ", GID " +
               ia.named_attribute("DAT_IB_GID") + ", requires a global route " +
               ia.named_attribute("DAPPLE_REQUIRES_GRH");
    });
    facts.push_back(with_output(trial.result, trial));
    (findings.*(trial.succeeded ? &Findings::ok : &Findings::fail))(ia_name_of(port),
                                                                    joined(facts, ", "));
    return trial.succeeded;
}

std::vector<LocalPort> ports_to_try(const FabricOptions& options, Findings& findings) {
    std::vector<LocalPort> ports;
    for (const LocalPort& port : topology::local_ports()) {
        const std::string name = ia_name_of(port);
        if (!options.ia.empty() && name != options.ia) continue;
        if (const std::string why = unsuitable_device(name); !why.empty()) {
            findings.skip(name, why);
        } else if (!port.active) {
            findings.skip(name, "its link is not active");
        } else {
            ports.push_back(port);
        }
    }
    if (ports.size() > 1 && !(options.server + options.listen).empty()) ports.resize(1);
    if (ports.empty()) {
        findings.fail("RDMA ports",
                      "this host has no active port" +
                          (options.ia.empty() ? "" : " called " + quoted_text(options.ia)) +
                          " to try. 'dapple info' lists its IAs.");
    }
    return ports;
}

}  // namespace

std::string system_summary() {
    utsname system{};
    ::uname(&system);
    return std::string("Dapple ") + installation::version() + ", Linux " + system.release + ", " +
           system.machine + ", glibc " + ::gnu_get_libc_version();
}

void check_fabric(const FabricOptions& options, Findings& findings) {
    const std::string cache = settings::text(settings::kFabricCache);
    for (const LocalPort& port : ports_to_try(options, findings)) {
        if (describe(port, findings)) {
            (options.listen.empty() ? exercise_port : follow)(options, port, findings);
        }
        if (!options.server.empty()) say_farewell(options);

        const std::string subject = ia_name_of(port) + ", paths";
        if (!port.infiniband) continue;
        if (cache.empty()) {
            findings.skip(subject, std::string("set ") + settings::kFabricCache.name +
                                       " to compare a cache's with the SA's");
        } else {
            check_paths(subject, port, cache, findings);
        }
    }
}

}  // namespace dapple::inspect
