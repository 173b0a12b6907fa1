#include "tool/bench/job.h"

#include <stdexcept>

namespace dapple::bench {

void Job::validate() const {
    const auto require = [](bool condition, const char* otherwise) {
        if (!condition) throw std::invalid_argument(otherwise);
    };
    require(version == kVersion,
            "the client is not this version of dapple bench, or has another byte order");
    require(test <= Test::idle && operation <= Operation::compare_swap &&
                target <= Target::sleeps && size >= 1 && size <= kMaxSize && window >= 1 &&
                window <= kMaxWindow && endpoints <= kMaxEndpoints &&
                (!is_atomic() || size == sizeof(std::uint64_t)),
            "the client asked for work that is out of range");
    require(target == Target::polls || operation != Operation::send,
            "the target of a send must poll: use --target with another --op");
    require(target != Target::spins || is_ping_pong(),
            "--target spins is only for the latency of --op write");
    require(pause_us == 0 || is_ping_pong(), "--pause is only for a ping-pong");
}

}  // namespace dapple::bench
