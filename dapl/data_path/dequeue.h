#pragma once

#include "dapl/events/evd.h"

namespace dapple {

// Takes an event from any kind of EVD. Returns 0 if there is none, and otherwise 1 plus the number
// of completions known to remain.
std::size_t take_event(Evd& evd, DAT_EVENT& out) noexcept;

}  // namespace dapple
