#include "dapl/tagged/source.h"

namespace dapple::tagged {

Source::Source(Ia& ia, const Settings& settings)
    : completions_(core_of(*settings.completions), settings.shape.depth),
      segments_(ia, {settings.zone, settings.shape.segments, UINT32_MAX}),
      records_(settings.shape),
      matcher_(settings.shape.depth),
      settings_(settings),
      copier_(ia.copy_fence, domain()) {}

Source::~Source() {
    const queues::ReentrantLock lock(domain());
    close();
}

bool Source::is_registered(const Receive& receive) const noexcept {
    adapter::Receive again{};
    return is_surely_registered(receive) ||
           segments_.admit(static_cast<DAT_COUNT>(receive.segment_count), receive.segments,
                           kLocalWrite, again) == DAT_SUCCESS;
}

void Source::flush(Receive& receive) noexcept {
    matcher_.remove(receive);
    finish(receive, settings_.is_group ? DAT_HANDLE_NULL : settings_.handle,
           {.tag = receive.key.tag}, DAT_DTO_ERR_FLUSHED);
}

bool Source::cancel(std::uint64_t cookie) noexcept {
    Receive* receive = matcher_.receive_with(cookie);
    if (receive != nullptr) flush(*receive);
    return receive != nullptr;
}

void Source::close() noexcept {
    is_closed_ = true;
    while (Receive* receive = matcher_.first_receive()) flush(*receive);
}

}  // namespace dapple::tagged
