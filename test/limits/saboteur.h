#pragma once

#include <cstdint>

// Stands in for the allocator, the system calls and the verbs that the library uses to set things
// up, and makes one chosen call fail.
namespace dapple::test::saboteur {

enum class Target : std::uint8_t { memory, system, verbs };

// The call of that kind which comes after `spared` others will fail, on whatever thread.
void aim(Target target, int spared);
// Calls it off. Returns the name of the call that failed, or null if none has.
const char* stand_down();
bool has_struck();

// The test's own thread is in danger only while one of these lives.
struct Exposure {
    Exposure();
    Exposure(const Exposure&) = delete;
    ~Exposure();
};

}  // namespace dapple::test::saboteur
