// glibc unwinds a cancelled thread with libgcc_s. Our frames then use our own copy of that unwinder
// to reach their clean-ups, and it aborts unless it has once begun an unwind by itself.

#include <unwind.h>

namespace {

[[gnu::constructor]] void prepare_unwinder() {
    ::_Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

}  // namespace
