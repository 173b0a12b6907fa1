// The pass-through: the one place where a typed call becomes a Call, and a typed call again.

#include "dapl/hooks/layer.h"

#include <pthread.h>

#include <array>

namespace dapple::hooks {
namespace {

// A C function has no `this`, so each layer gets its own set of entries, which know its slot.
struct Slot {
    Layer* layer;
    DAPPLE_CALLS below;
};

// One for each built-in hook. Filled before the first open.
constinit std::array<Slot, 3> slots{};
constinit std::size_t slots_used = 0;

// Its destructor does nothing, so threads may use it during exit.
constinit ProcessMutex mutex;

template <typename PassOn>
class TypedCall final : public Call {
public:
    TypedCall(CallId which, std::span<const Argument> given, PassOn pass) noexcept
        : Call(which, given), pass_on_(pass) {}

    DAT_RETURN pass_on() const override { return pass_on_(); }

private:
    PassOn pass_on_;
};

template <typename... Arguments>
[[gnu::noinline]] DAT_RETURN visit(Arguments... arguments, Layer& layer, CallId id,
                                   DAT_RETURN (*next)(Arguments...)) {
    const Argument erased[] = {{&typeid(Arguments), &arguments}...};
    return layer.on_call(TypedCall(id, erased, [&] { return next(arguments...); }));
}

template <std::size_t kSlot, CallId kId, auto kEntry, typename... Arguments>
DAT_RETURN enter(Arguments... arguments) {
    const Slot& slot = std::get<kSlot>(slots);
    return visit<Arguments...>(arguments..., *slot.layer, kId, slot.below.*kEntry);
}

template <std::size_t kSlot>
constexpr DAPPLE_CALLS kEntries = {
    .size = sizeof(DAPPLE_CALLS),
#define CALL(name, ...) .name = enter<kSlot, CallId::name, &DAPPLE_CALLS::name>,
#include "dapl/hooks/call_list.inc"
};

constexpr std::array<const DAPPLE_CALLS*, slots.size()> kEntriesOfSlot = {
    &kEntries<0>, &kEntries<1>, &kEntries<2>};

void start_child() {
    for (const Slot& slot : std::span(slots).first(slots_used)) slot.layer->forked();
}

[[gnu::constructor]] void tell_layers_of_forks() {
    ::pthread_atfork(nullptr, nullptr, start_child);
}

}  // namespace

void interpose(Layer& layer, DAPPLE_CALLS& calls) {
    const std::lock_guard lock(mutex);
    slots.at(slots_used) = {&layer, calls};
    calls = *kEntriesOfSlot[slots_used++];
}

ProcessMutex& state_mutex() noexcept { return mutex; }

}  // namespace dapple::hooks
