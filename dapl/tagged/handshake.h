#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "adapter/queues.h"
#include "dapl/tagged/flow.h"

// The private data by which two ends agree on tagged messages. docs/tagged.md has the format.
//
// Each part comes last, so that a peer which knows nothing of it finds the program's own data in
// the usual place. It ends in a byte that is not 0, since some transports pad with zeros.
namespace dapple::tagged {

using adapter::PrivateData;

// Tells the lanes of one connection from those of others on the same port.
enum class Token : std::uint64_t {};

enum class LaneName : std::uint8_t { messages, bulk };

// The caller's offer, after the program's data.
std::vector<std::byte> with_offer(PrivateData data);
// The program's data, if there is an offer.
std::optional<PrivateData> find_offer(PrivateData data) noexcept;

struct Answer {
    PrivateData data;  // the program's
    Token token;
};
std::vector<std::byte> encode(const Answer& answer);
std::optional<Answer> find_answer(PrivateData data) noexcept;

// All the private data of a lane, each way.
struct Greeting {
    Token token;
    LaneName lane;
    Terms terms;
};
std::vector<std::byte> encode(const Greeting& greeting);
// Empty too if its terms could not work.
std::optional<Greeting> find_greeting(PrivateData data) noexcept;

}  // namespace dapple::tagged
