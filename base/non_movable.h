#pragma once

namespace dapple {

// A base for objects that others point at, which therefore neither copy nor move.
class NonMovable {
public:
    NonMovable(const NonMovable&) = delete;
    NonMovable& operator=(const NonMovable&) = delete;

protected:
    NonMovable() = default;
    ~NonMovable() = default;
};

}  // namespace dapple
