#include "dapl/tagged/source.h"

namespace dapple::tagged {

Source::Source(Ia& ia, const Settings& settings)
    : completions_(core_of(*settings.completions), settings.shape.depth),
      segments_(ia, {settings.zone, settings.shape.segments, UINT32_MAX}),
      records_(settings.shape),
      settings_(settings),
      copier_(ia.copy_fence, domain()) {}

Source::~Source() {
    const queues::ReentrantLock lock(domain());
    close();
}

void Source::forget(Receive& receive) noexcept {
    records_.give_back(receive);
    --unfinished_;
    --completions_.credits().used;
}

void Source::flush(Receive& receive) noexcept {
    matcher_.remove(receive);
    finish(receive, settings_.is_group ? DAT_HANDLE_NULL : settings_.handle,
           {.tag = receive.key.tag}, DAT_DTO_ERR_FLUSHED);
}

bool Source::cancel(std::uint64_t cookie) noexcept {
    List<Receive>& receives = matcher_.receives();
    const auto found = std::ranges::find(receives, cookie, &Receive::cookie);
    if (found == receives.end()) return false;
    flush(*found);
    return true;
}

void Source::close() noexcept {
    is_closed_ = true;
    while (!matcher_.receives().empty()) flush(matcher_.receives().front());
}

}  // namespace dapple::tagged
