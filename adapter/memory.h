#pragma once

#include <cstdint>
#include <memory>

#include "adapter/keys.h"
#include "adapter/work.h"
#include "base/non_movable.h"

namespace dapple::adapter {

// Something that a peer reaches with a key.
class Exposed : NonMovable {
public:
    virtual ~Exposed() = default;

    // Ends all access: no byte moves after it returns. If it throws, the key still works.
    // The destructor does the same, as far as it can.
    virtual void revoke() = 0;
};

class Region : public Exposed {
public:
    virtual LocalKey local_key() const noexcept = 0;
    virtual RemoteKey remote_key() const noexcept = 0;
};

// Part of a region under a key of its own. QueuePair::bind() gives it one.
class Window : public Exposed {};

// Who may use a window's key: every queue pair of its domain, or only the one that bound it.
enum class WindowScope : bool { domain, queue_pair };

class ProtectionDomain : NonMovable {
public:
    virtual ~ProtectionDomain() = default;

    // Memory that is unmapped, or lacks the access, gets DAT_INVALID_PARAMETER.
    // Remote write and atomic access come with local write access.
    virtual std::unique_ptr<Region> register_region(void* address, std::uint64_t length,
                                                    Access access) = 0;
    virtual std::unique_ptr<Window> create_window(WindowScope scope) = 0;
};

}  // namespace dapple::adapter
