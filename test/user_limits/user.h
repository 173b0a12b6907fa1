#pragma once

#include <sys/resource.h>

#include <functional>
#include <initializer_list>

#include "test/faults/child.h"

namespace dapple::test {

struct Limit {
    int resource;
    rlim_t value;  // soft and hard
};

void impose(Limit limit);

// Runs `body` in a child that is under those limits, and is not root, whom the kernel spares some.
// Like any child's, it must use only checks that throw.
void as_ordinary_user(std::initializer_list<Limit> limits, const std::function<void()>& body);

// Whether the IA under test has shared memory. If not, this prints the line for a skipped case.
bool lacks_shared_memory();

// Processes that each connect to all the others at once, and then exchange a checked message.
void run_all_to_all(int ranks);

}  // namespace dapple::test
