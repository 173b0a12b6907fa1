// usage: old_kernel [--only NAME] PROGRAM [ARGUMENT...]
//        old_kernel --list
// Runs a program that gets Linux 3.10's answer to every system call, command, advice and socket
// option that came later, or only to the one that is named. 3.10 is Enterprise Linux 7's kernel,
// without what Red Hat added to it.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr std::uint32_t kProcmapQuery = 0xc0686611;

// A word of seccomp_data that must lie in a range.
struct Condition {
    std::uint32_t offset, least, most;
};

struct Refusal {
    int error;
    std::vector<Condition> conditions;
};

Condition calls(std::uint32_t least, std::uint32_t most) {
    return {offsetof(seccomp_data, nr), least, most};
}

Condition call(std::uint32_t number) { return calls(number, number); }

// Its low half.
Condition argument(int index, std::uint32_t least, std::optional<std::uint32_t> most = {}) {
    return {static_cast<std::uint32_t>(offsetof(seccomp_data, args) + index * sizeof(__u64)), least,
            most.value_or(least)};
}

// Linux numbers these in the order of their coming, so a range takes in all that are newer. That
// includes whatever Dapple may begin to use.
std::vector<Refusal> all_that_is_new() {
    constexpr std::uint32_t kLast = INT32_MAX;
    std::vector<Refusal> all = {
        {ENOSYS, {calls(SYS_finit_module + 1, kLast)}},
        {EINVAL, {call(SYS_fcntl), argument(1, F_OFD_GETLK, F_OFD_SETLKW)}},
        {EINVAL, {call(SYS_fcntl), argument(1, F_GETPIPE_SZ + 1, kLast)}},
        {EINVAL, {call(SYS_madvise), argument(2, 8)}},  // MADV_FREE
        {EINVAL, {call(SYS_madvise), argument(2, 18, 99)}},
        {EINVAL, {call(SYS_prctl), argument(0, PR_GET_TID_ADDRESS + 1, 0xffff)}},
        {ENOSYS, {call(SYS_futex), argument(1, 13, 127)}},
        {ENOTTY, {call(SYS_ioctl), argument(1, kProcmapQuery)}},
    };
    const std::pair<int, std::uint32_t> last_options[] = {{SOL_SOCKET, SO_SELECT_ERR_QUEUE},
                                                          {IPPROTO_TCP, 24 /* TCP_TIMESTAMP */}};
    for (const auto& [level, last] : last_options) {
        for (const int number : {SYS_setsockopt, SYS_getsockopt}) {
            all.push_back(
                {ENOPROTOOPT, {call(number), argument(1, level), argument(2, last + 1, kLast)}});
        }
    }
    return all;
}

// Kernels between then and now, and Red Hat's, have some of these and not others.
std::map<std::string, Refusal> each_that_dapple_uses() {
    return {
        {"getrandom", {ENOSYS, {call(SYS_getrandom)}}},
        {"membarrier", {ENOSYS, {call(SYS_membarrier)}}},
        {"MEMBARRIER_CMD_GLOBAL_EXPEDITED", {EINVAL, {call(SYS_membarrier), argument(0, 2, 4)}}},
        {"MEMBARRIER_CMD_PRIVATE_EXPEDITED", {EINVAL, {call(SYS_membarrier), argument(0, 8, 16)}}},
        {"memfd_create", {ENOSYS, {call(SYS_memfd_create)}}},
        {"pidfd_open", {ENOSYS, {call(SYS_pidfd_open)}}},
        {"sched_getattr", {ENOSYS, {call(SYS_sched_getattr)}}},
        {"sched_setattr", {ENOSYS, {call(SYS_sched_setattr)}}},
        {"userfaultfd", {ENOSYS, {call(SYS_userfaultfd)}}},
        {"F_SEAL_FUTURE_WRITE",
         {EINVAL, {call(SYS_fcntl), argument(1, F_ADD_SEALS), argument(2, F_SEAL_FUTURE_WRITE)}}},
        {"MADV_POPULATE", {EINVAL, {call(SYS_madvise), argument(2, 22, 23)}}},
        {"PROCMAP_QUERY", {ENOTTY, {call(SYS_ioctl), argument(1, kProcmapQuery)}}},
        {"TCP_NOTSENT_LOWAT",
         {ENOPROTOOPT, {call(SYS_setsockopt), argument(1, IPPROTO_TCP), argument(2, 25)}}},
        {"TCP_RTO_MAX_MS",
         {ENOPROTOOPT, {call(SYS_setsockopt), argument(1, IPPROTO_TCP), argument(2, 44)}}},
    };
}

bool impose(const std::vector<Refusal>& refusals) {
    std::vector<sock_filter> rules;
    for (const Refusal& refusal : refusals) {
        // A condition that fails jumps over the rest of this refusal.
        auto rest = static_cast<std::uint8_t>(3 * refusal.conditions.size() + 1);
        for (const auto& [offset, least, most] : refusal.conditions) {
            rest -= 3;
            rules.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
            rules.push_back(
                BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, least, 0, static_cast<std::uint8_t>(rest + 1)));
            rules.push_back(BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, most, rest, 0));
        }
        rules.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | refusal.error));
    }
    rules.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    const sock_fprog filter{static_cast<unsigned short>(rules.size()), rules.data()};
    return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace

int main(int count, char** words) {
    const std::string_view first = count > 1 ? words[1] : "";
    const auto named = each_that_dapple_uses();
    if (first == "--list") {
        for (const auto& [name, refusal] : named) std::puts(name.c_str());
        return 0;
    }
    char** command = words + 1;
    std::vector<Refusal> refusals;
    if (first != "--only") {
        refusals = all_that_is_new();
    } else if (count > 3 && named.contains(words[2])) {
        refusals = {named.at(words[2])};
        command += 2;
    }
    if (*command == nullptr || refusals.empty()) {
        std::fputs("usage: old_kernel [--only NAME] PROGRAM [ARGUMENT...] | --list\n", stderr);
        return 2;
    }
    if (impose(refusals)) ::execvp(command[0], command);
    std::perror("old_kernel");
    return 126;
}
