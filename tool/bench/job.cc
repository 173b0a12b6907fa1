#include "tool/bench/job.h"

#include <dapple/tagged.h>

#include <cstddef>
#include <stdexcept>

namespace dapple::bench {
namespace {

// A job travels as its version and then its bytes. The version also tells byte orders apart. A job
// goes in the first version that has all the fields it uses, so that earlier releases take it.
constexpr std::uint32_t kPlainVersion = 0xDA'BE'00'01;
constexpr std::uint32_t kPatternVersion = 0xDA'BE'00'02;
constexpr std::uint32_t kBystandersVersion = 0xDA'BE'00'03;

std::size_t job_bytes(std::uint32_t version) {
    if (version == kPlainVersion) return offsetof(Job, pattern);
    return version == kPatternVersion ? offsetof(Job, bystanders) : sizeof(Job);
}

std::uint32_t version_for(const Job& job) {
    if (job.bystanders != Bystanders{}) return kBystandersVersion;
    return job.pattern != Pattern{} ? kPatternVersion : kPlainVersion;
}

void require(bool condition, const char* otherwise) {
    if (!condition) throw std::invalid_argument(otherwise);
}

bool is_in_range(const Job& job) {
    return job.test <= Test::idle && job.operation <= Operation::inject &&
           job.target <= Target::computes && job.size >= 1 && job.size <= kMaxSize &&
           job.window >= 1 && job.window <= kMaxWindow && job.endpoints <= kMaxEndpoints &&
           job.bystanders.receives <= kMaxBystanders && job.bystanders.messages <= kMaxBystanders &&
           (!job.is_atomic() || job.size == sizeof(std::uint64_t));
}

bool is_in_range(const Pattern& pattern) {
    return pattern.burst <= kMaxWindow && pattern.await <= Await::answer &&
           pattern.signal_every >= 1 && pattern.signal_every <= kMaxWindow &&
           pattern.polls <= kMaxPolls && pattern.spin_after <= SpinAfter::completion &&
           pattern.compute_us <= kMaxMicroseconds;
}

void validate_target(const Job& job) {
    const bool spins = job.target == Target::spins;
    const bool computes = job.target == Target::computes;
    require(job.target != Target::sleeps || !job.sends(),
            "the target of a send must poll: use --target sleeps with another --op");
    require(!spins || (job.is_ping_pong() && !job.is_tagged()),
            "--target spins is only for the latency of --op send or write");
    require(computes == (job.pattern.compute_us != 0),
            "--target computes and --compute need each other");
    require(job.pattern.polls == 0 || job.is_ping_pong() || computes,
            "--polls is only for a ping-pong or for --target computes");
    require(job.pattern.spin_after == SpinAfter::post || spins,
            "--spin-after is only for --target spins");
}

void validate_posts(const Job& job) {
    const Pattern& pattern = job.pattern;
    require(job.pause_us == 0 || job.is_ping_pong(), "--pause is only for a ping-pong");
    require(job.test == Test::bandwidth || job.is_ping_pong() ||
                (pattern.burst == 0 && pattern.signal_every == 1),
            "--burst and --signal-every are only for a ping-pong or for bandwidth");
    require(pattern.await == Await::completions || (job.sends() && pattern.burst != 0),
            "--await answer is only for a --burst of --op send, tagged or inject");
    require(job.test != Test::bandwidth || pattern.burst != 0 || pattern.signal_every <= job.window,
            "--signal-every cannot exceed --window");
    require(!job.has_slot_for_each() || std::uint64_t{pattern.burst} * job.size <= kMaxSize / 4,
            "in a ping-pong or with --check, a burst is at most 256M in all");
}

void validate_tags(const Job& job) {
    require(job.is_tagged() || job.bystanders == Bystanders{},
            "--other-receives and --other-messages are only for --op tagged or inject");
    require(job.operation != Operation::inject || job.size <= DAPPLE_TAG_INJECT_BYTES,
            "--op inject takes a --size of at most 128");
}

}  // namespace

void Job::validate() const {
    require(is_in_range(*this) && is_in_range(pattern),
            "the client asked for work that is out of range");
    validate_target(*this);
    validate_posts(*this);
    validate_tags(*this);
}

void send_job(const Control& control, const Job& job) {
    const std::uint32_t version = version_for(job);
    control.send(version);
    control.send_bytes(&job, job_bytes(version));
}

Job receive_job(const Control& control, std::uint32_t version) {
    require(version >= kPlainVersion && version <= kBystandersVersion,
            "the client is not this version of dapple bench, or has another byte order");
    Job job;
    control.receive_bytes(&job, job_bytes(version));
    job.validate();
    return job;
}

}  // namespace dapple::bench
