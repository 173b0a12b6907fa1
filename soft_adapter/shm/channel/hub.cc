#include "soft_adapter/shm/channel/hub.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/membarrier.h"
#include "base/random.h"
#include "base/settings.h"

namespace dapple::soft::shm {

ChannelNumber::~ChannelNumber() {
    if (hub_ == nullptr) return;
    const std::lock_guard lock(hub_->mutex_);
    hub_->free_numbers_.push_back(value_);
}

Hub::Hub(Engine& engine)
    : engine_(engine),
      page_file_(SharedFile::create("dapple-ia", sizeof(IaPage), Mapping::Mode::read_write)),
      page_(*page_file_.memory.as<IaPage>()),
      identity_(random_value<std::uint64_t>()),
      identity_page_(identity_),
      try_direct_copy_(settings::number(settings::kShmDirectCopy) != 0) {
    page_.identity = identity_;
    page_.identity_page = identity_page_.address();
    page_.key_salt = engine.keys().salt();
    want_doorbell();
    if (mapped::SharedPages* pages = engine.shared_pages()) {
        exports_.emplace(*pages, engine.keys(), page_, static_cast<Copiers&>(*this));
        can_be_fenced_by_other_processes();  // it is slow once the service thread has started
        // The hub may fail to be made whole. Once that thread runs, the hub outlives it.
        lifeline_.reset(&page_.lifeline, [](Lifeline*) {});
        engine.reactor().defer([lifeline = std::weak_ptr(lifeline_)] {
            if (const auto held = lifeline.lock()) held->hold();
        });
    }
}

std::shared_ptr<Peer> Hub::peer_for(pid_t pid, const Fd& page, const Fd& keys, Fd regions) {
    struct stat status {};
    checked(::fstat(page.get(), &status), "fstat");
    if (const auto known = peers_.find(status.st_ino); known != peers_.end()) {
        if (auto peer = known->second.lock(); peer && peer->pid() == pid) return peer;
    }
    std::erase_if(peers_, [](const auto& entry) { return entry.second.expired(); });
    auto peer = std::make_shared<Peer>(pid, page, keys, std::move(regions), try_direct_copy_);
    peer->watch_for_exit(engine_.reactor(), [this](const Peer& gone) { on_peer_exit(gone); });
    peers_[status.st_ino] = peer;
    return peer;
}

// A child of the peer may hold its end of each socket.
void Hub::on_peer_exit(const Peer& peer) noexcept {
    const std::lock_guard lock(mutex_);
    for (const Slot& slot : slots_) {
        if (slot.peer == &peer) ::shutdown(slot.socket->get(), SHUT_RDWR);
    }
}

ChannelNumber Hub::reserve_number() {
    const std::lock_guard lock(mutex_);
    if (free_numbers_.empty()) {
        const std::size_t count = slots_.size() + 1;
        if (count > ReadyBitmap::kChannels) {
            throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);
        }
        free_numbers_.reserve(std::bit_ceil(count));  // so that no destructor allocates
        slots_.emplace_back();
        free_numbers_.push_back(count - 1);
    }
    const std::uint32_t number = free_numbers_.back();
    free_numbers_.pop_back();
    return {*this, number};
}

// The peer may send as soon as it has our number.
void Hub::attach(const ChannelNumber& number, const Attachment& channel) noexcept {
    const std::lock_guard lock(mutex_);
    if (std::exchange(slots_[number.value()], {channel, false}).was_ready) channel.task->raise();
    // Relaxed: whoever revokes a key later takes the mutex, and finds the guard.
    channel.guard->mapped.is_open.store(1, std::memory_order_relaxed);
}

void Hub::detach(const ChannelNumber& number) noexcept {
    const std::lock_guard lock(mutex_);
    slots_[number.value()] = {};
}

void Hub::detach_with_copy(const ChannelNumber& number, Fd& socket, Mapping& segment,
                           const std::shared_ptr<Peer>& peer) noexcept {
    const std::lock_guard lock(mutex_);
    CopyGuard* guard = std::exchange(slots_[number.value()], {}).guard;
    try {
        loose_copies_.emplace_back() = {std::move(socket), std::move(segment), guard, peer};
    } catch (const std::bad_alloc&) {
        log_problem("out of memory: a peer's unfinished copy can no longer hold up a dat_lmr_free");
    }
}

bool Hub::find_delivered() noexcept {
    const std::lock_guard lock(mutex_);
    take_ready_bits();
    return true;
}

// Sequentially consistent: see Channel::mark_ready().
void Hub::take_ready_bits() noexcept {
    ReadyBitmap& ready = page_.ready;
    if (ready.summary.load() == 0) return;
    for (std::uint64_t groups = ready.summary.exchange(0); groups != 0; groups &= groups - 1) {
        const std::uint32_t first = std::countr_zero(groups) * ReadyBitmap::kWordsPerSummaryBit;
        for (std::uint32_t word = first; word < first + ReadyBitmap::kWordsPerSummaryBit; ++word) {
            if (ready.words[word].load() == 0) continue;
            for (std::uint64_t bits = ready.words[word].exchange(0); bits != 0; bits &= bits - 1) {
                const std::uint32_t number = word * 64 + std::countr_zero(bits);
                if (number >= slots_.size()) continue;
                if (Slot& slot = slots_[number]; slot.task != nullptr) {
                    slot.task->raise_for_poll();
                } else {
                    slot.was_ready = true;
                }
            }
        }
    }
}

void Hub::set_attended(bool attended) noexcept {
    const std::lock_guard lock(mutex_);
    spells_ += is_attended() != attended ? 1 : 0;
    page_.attended.store(spells_, std::memory_order_relaxed);  // see Peer::spell()
    if (attended) {
        page_.ready.wants_doorbell.store(0,
                                         std::memory_order_relaxed);  // a ring too many is no harm
    } else {
        want_doorbell();
        take_ready_bits();
    }
}

void Hub::on_doorbell() noexcept {
    const std::lock_guard lock(mutex_);
    if (!is_attended()) want_doorbell();
    take_ready_bits();
}

// Sequentially consistent: see Channel::mark_ready().
void Hub::want_doorbell() noexcept { page_.ready.wants_doorbell.store(1); }

void Hub::visit_each(const std::function<void(const Copier&)>& visit) noexcept {
    const std::lock_guard lock(mutex_);
    for (const Slot& slot : slots_) {
        if (slot.task != nullptr) visit({slot.guard, slot.peer, slot.socket});
    }
    for (const LooseCopy& copy : loose_copies_) visit({copy.guard, copy.peer.get(), &copy.socket});
}

bool Hub::have_copies_ended(RemoteKey key, Clock::duration awaited) noexcept {
    const bool direct_copies_ended = have_direct_copies_ended(key);
    forget_ended_copies();
    return direct_copies_ended &&
           (!exports_ || exports_->have_accesses_ended(key, awaited >= kPatienceWithAccesses));
}

bool Hub::has_copy_ended(const Copier& copier, Clock::duration awaited) noexcept {
    return try_to_end_copy(*copier.guard, *copier.peer, *copier.socket, std::nullopt) &&
           (!exports_ || exports_->has_access_ended(copier, awaited >= kPatienceWithAccesses));
}

bool Hub::have_direct_copies_ended(RemoteKey key) noexcept {
    // Orders the key's suspension before this load: see direct_copy.h.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (page_.copies_in_flight.load() == 0) {
        sanitizer::acquired_from_peer();
        return true;
    }
    const std::lock_guard lock(mutex_);
    bool all_ended = true;
    for (const Slot& slot : slots_) {
        if (slot.task != nullptr) {
            all_ended &= try_to_end_copy(*slot.guard, *slot.peer, *slot.socket, key);
        }
    }
    for (const LooseCopy& copy : loose_copies_) {
        all_ended &= try_to_end_copy(*copy.guard, *copy.peer, copy.socket, key);
    }
    return all_ended;
}

void Hub::forget_ended_copies() noexcept {
    std::list<LooseCopy> ended;  // it outlives the lock
    const std::lock_guard lock(mutex_);
    for (auto next = loose_copies_.begin(); next != loose_copies_.end();) {
        const auto copy = next++;
        // Acquire: no later revocation looks at a forgotten copy, so its stores are ordered here.
        const bool is_idle = copy->guard->turn.load(std::memory_order_acquire) % 2 == 0 &&
                             copy->guard->mapped.access.load(std::memory_order_acquire) == 0;
        if (is_idle || has_let_go(*copy->peer, copy->socket)) {
            ended.splice(ended.end(), loose_copies_, copy);
        }
    }
}

}  // namespace dapple::soft::shm
