#include "tool/inspect/host_checks.h"

#include <sys/uio.h>
#include <unistd.h>

#include <fstream>

#include "base/fd.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "dapl/adapter_choice.h"
#include "tool/inspect/mistakes.h"
#include "tool/support/installation.h"
#include "tool/support/trial.h"
#include "topology/cache.h"
#include "topology/sa_query.h"

namespace dapple::inspect {
namespace {

// A job that cannot use its cache works, but storms the subnet administrator.
void check_fabric_cache(Findings& findings) {
    const std::string file = settings::text(settings::kFabricCache);
    if (file.empty()) return;
    try {
        const auto nodes = topology::load_cache(file).fabric.nodes.size();
        findings.ok(settings::kFabricCache.name, std::to_string(nodes) + " nodes");
    } catch (const std::exception& error) {
        findings.fail(settings::kFabricCache.name,
                      error.what() + std::string(". 'dapple topo discover' writes a cache."));
    }
}

void check_library(const installation::Library& library, Findings& findings) {
    const std::string own = installation::own_path(library);
    const std::string usual = installation::usual_path(library);
    if (own.empty()) {
        findings.fail(library.name,
                      "it is not in the lib/ beside this command's bin/. Install again.");
    } else if (usual == own) {
        findings.ok(library.name, "programs get " + quoted_text(own));
    } else if (usual.empty()) {
        findings.ok(library.name, "programs get " + quoted_text(own) + " under 'dapple run'");
    } else {
        findings.warn(library.name,
                      "programs get " + quoted_text(usual) +
                          ", which is earlier on the search path than this installation's. Start "
                          "them with 'dapple run', or put " +
                          quoted_text(own.substr(0, own.rfind('/'))) +
                          " first in LD_LIBRARY_PATH.");
    }
}

// Only a miss in the fabric cache leads to a query through libibumad.
void check_rdma_core(Findings& findings) {
    const char* subject = "rdma-core";
    if (const std::string caution = verbs_library_caution(); caution.empty()) {
        findings.ok(subject, "libibverbs and librdmacm load");
    } else {
        findings.warn(subject, caution + " Only RDMA devices need it.");
    }
    if (settings::text(settings::kFabricCache).empty()) return;
    if (const std::string why = topology::sa_library_obstacle(); !why.empty()) {
        findings.warn(subject, why + " Only paths that the fabric cache lacks need it.");
    }
}

// Yama lets a parent reach its child, but peers are seldom so related. So the child tries.
std::string copy_to_and_from_parent() {
    static char target;
    char source = 0;
    const iovec local{&source, 1};
    const iovec remote{&target, 1};
    checked(::process_vm_writev(::getppid(), &local, 1, &remote, 1, 0), "process_vm_writev");
    checked(::process_vm_readv(::getppid(), &local, 1, &remote, 1, 0), "process_vm_readv");
    return {};
}

bool is_under_seccomp() {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with("Seccomp:")) return !line.ends_with('0');
    }
    return false;
}

std::string direct_copy_remedy() {
    int scope = 0;
    std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
    std::string remedy;
    if (scope != 0) {
        remedy += " Yama's ptrace_scope is " + std::to_string(scope) +
                  ": run 'sysctl kernel.yama.ptrace_scope=0'.";
    }
    if (is_under_seccomp()) {
        remedy +=
            " A seccomp filter is in force: allow both calls in it, as with Docker's "
            "--cap-add SYS_PTRACE.";
    }
    return !remedy.empty() ? remedy : " Allow ptrace in the AppArmor or SELinux policy.";
}

}  // namespace

void check_settings(Findings& findings) {
    const std::vector<std::string> found = mistakes();
    for (const std::string& mistake : found) findings.fail("settings", mistake);
    std::vector<std::string> set;
    for (const settings::Setting* setting : settings::kAll) {
        const std::string value = settings::text(*setting);
        if (value != setting->fallback) set.push_back(setting->name + ('=' + quoted_text(value)));
    }
    if (found.empty()) findings.ok("settings", set.empty() ? "the defaults" : joined(set, " "));
    check_fabric_cache(findings);
}

void check_libraries(Findings& findings) {
    const std::string loaded = installation::loaded_path();
    if (loaded != installation::own_path(installation::kDat2) && std::getenv("LD_PRELOAD")) {
        findings.fail("LD_PRELOAD", "it puts " + quoted_text(loaded) +
                                        " into every program, and the checks below too. Unset it.");
    } else {
        check_library(installation::kDat2, findings);
    }
    check_library(installation::kDat1, findings);
    check_rdma_core(findings);
}

void check_locked_memory(Findings& findings) {
    const std::string limit = locked_memory_caution();
    if (limit.empty()) return findings.ok("locked memory", "this process has no limit");
    findings.warn("locked memory", "RDMA devices pin what is registered, and " + limit);
}

void check_direct_copy(Findings& findings) {
    const char* subject = "process_vm_writev";
    if (settings::number(settings::kShmDirectCopy) == 0) {
        return findings.ok(subject, std::string("turned off by ") + settings::kShmDirectCopy.name);
    }
    const Trial trial = try_in_child(copy_to_and_from_parent);
    if (trial.succeeded) return findings.ok(subject, "allowed");
    if (trial.signal != 0) {
        return findings.fail(subject, "it is fatal here (" + trial.result + "). Set " +
                                          settings::kShmDirectCopy.name + "=0." +
                                          direct_copy_remedy());
    }
    findings.warn(subject, "it is forbidden (" + trial.result +
                               "), so shared memory is slower for large messages." +
                               direct_copy_remedy());
}

}  // namespace dapple::inspect
