#include "soft_adapter/shm/hub.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/random.h"
#include "base/settings.h"
#include "soft_adapter/shm/channel.h"
#include "soft_adapter/shm/direct_copy.h"

namespace dapple::soft::shm {

ChannelNumber::~ChannelNumber() {
    if (hub_ != nullptr) hub_->free_numbers_.push_back(value_);
}

Hub::Hub(Engine& engine)
    : engine_(engine),
      board_file_(SharedFile::create("dapple-board", sizeof(Board), Mapping::Mode::read_write)),
      board_(*board_file_.memory.as<Board>()),
      identity_(random_value<std::uint64_t>()),
      identity_page_(identity_),
      try_direct_copy_(settings::number(settings::kShmDirectCopy) != 0) {
    board_.identity = identity_;
    board_.identity_page = identity_page_.address();
    board_.key_salt = engine.keys().salt();
    want_doorbell();
}

std::shared_ptr<Peer> Hub::peer_for(pid_t pid, const Fd& board, const Fd& keys) {
    struct stat status {};
    checked(::fstat(board.get(), &status), "fstat");
    if (const auto known = peers_.find(status.st_ino); known != peers_.end()) {
        if (auto peer = known->second.lock(); peer && peer->pid() == pid) return peer;
    }
    std::erase_if(peers_, [](const auto& entry) { return entry.second.expired(); });
    auto peer = std::make_shared<Peer>(pid, board, keys, try_direct_copy_);
    peer->watch_for_exit(engine_.reactor(), [this](const Peer& gone) { on_peer_exit(gone); });
    peers_[status.st_ino] = peer;
    return peer;
}

void Hub::on_peer_exit(const Peer& peer) noexcept {
    for (const Slot& slot : slots_) {
        if (slot.channel != nullptr && &slot.channel->peer() == &peer) slot.channel->hang_up();
    }
}

void Hub::remember_copy(LooseCopy copy) noexcept try {
    loose_copies_.push_back(std::move(copy));
} catch (const std::bad_alloc&) {
    log_problem("out of memory: a peer's unfinished copy can no longer hold up a dat_lmr_free");
}

ChannelNumber Hub::reserve_number() {
    if (free_numbers_.empty()) {
        const std::size_t count = slots_.size() + 1;
        if (count > Board::kChannels) throw Error(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);
        // So that nothing allocates later, on the data path or in a destructor.
        active_.reserve(std::bit_ceil(count));
        resting_.reserve(std::bit_ceil(count));
        free_numbers_.reserve(std::bit_ceil(count));
        slots_.emplace_back();
        free_numbers_.push_back(count - 1);
    }
    const std::uint32_t number = free_numbers_.back();
    free_numbers_.pop_back();
    return {*this, number};
}

void Hub::attach(const ChannelNumber& number, Channel& channel) noexcept {
    slots_[number.value()].channel = &channel;
}

void Hub::detach(const ChannelNumber& number) noexcept {
    deactivate(number.value());
    slots_[number.value()].channel = nullptr;
}

void Hub::deactivate(std::uint32_t number) noexcept {
    const std::uint32_t index = slots_[number].active_index;
    if (index == kNotActive) return;
    active_[index] = active_.back();
    slots_[active_[index].number].active_index = index;
    slots_[number].active_index = kNotActive;
    active_.pop_back();
}

void Hub::poll() noexcept {
    // Backwards, since a channel that closes takes its entry out, and the last fills the gap.
    for (std::size_t i = active_.size(); i-- > 0;) {
        if (active_[i].protocol->poll() && i < active_.size()) active_[i].busy = true;
    }
    // Relaxed: only a hint that the exchanges are worth making.
    if (board_.summary.load(std::memory_order_relaxed) != 0) [[unlikely]] {
        serve_flags();
    }
}

// As if nobody were polling, so that no channel hangs back.
void Hub::catch_up() noexcept {
    const bool attended = std::exchange(attended_, false);
    poll();
    attended_ = attended;
}

// Sequentially consistent: see Channel::raise_flag().
void Hub::serve_flags() noexcept {
    for (std::uint64_t groups = board_.summary.exchange(0); groups != 0; groups &= groups - 1) {
        const std::uint32_t first = std::countr_zero(groups) * Board::kWordsPerSummaryBit;
        for (std::uint32_t word = first; word < first + Board::kWordsPerSummaryBit; ++word) {
            if (board_.ready[word].load() == 0) continue;
            for (std::uint64_t bits = board_.ready[word].exchange(0); bits != 0; bits &= bits - 1) {
                serve(word * 64 + std::countr_zero(bits));
            }
        }
    }
}

void Hub::serve(std::uint32_t number) noexcept {
    if (number >= slots_.size() || slots_[number].channel == nullptr) return;
    Slot& slot = slots_[number];
    Protocol& protocol = slot.channel->protocol();
    if (attended_) {
        if (slot.active_index == kNotActive) {
            slot.active_index = active_.size();
            active_.push_back({.protocol = &protocol, .number = number});
        }
        set_watched(active_[slot.active_index], true, {});
    }
    protocol.poll();
    if (!attended_) start_rest(number);
}

void Hub::start_rest(std::uint32_t number) noexcept {
    Slot& slot = slots_[number];
    if (slot.is_resting || slot.channel == nullptr || !slot.channel->out.holds_pages()) return;
    if (resting_.empty()) rest_timer_.start(kRestTime);
    resting_.push_back(number);
    slot.is_resting = true;
    // One that joins others must still rest for a whole period.
    slot.tail = slot.channel->out.tail() - (resting_.size() == 1 ? 0 : 1);
}

void Hub::review_rests() noexcept {
    std::erase_if(resting_, [this](std::uint32_t number) {
        Slot& slot = slots_[number];
        // One that is active again starts over when it is left.
        if (slot.channel != nullptr && slot.active_index == kNotActive) {
            const std::uint32_t tail = slot.channel->out.tail();
            if (std::exchange(slot.tail, tail) != tail) return false;
            slot.channel->rest();
        }
        slot.is_resting = false;
        return true;
    });
    if (!resting_.empty()) rest_timer_.start(kRestTime);
}

void Hub::set_watched(Active& active, bool watched, Deadline now) noexcept {
    active.busy = watched;
    active.since = now;
    if (std::exchange(active.watched, watched) == watched) return;
    // Relaxed: cooling off covers the race with Channel::notify().
    slots_[active.number].channel->own().watching.store(watched ? 1 : 0, std::memory_order_relaxed);
}

void Hub::set_attended(bool attended) noexcept {
    attended_ = attended;
    board_.attended.store(attended ? 1 : 0, std::memory_order_relaxed);  // see Peer::is_attended()
    if (attended) {
        board_.wants_doorbell.store(0, std::memory_order_relaxed);  // a needless ring is harmless
        return;
    }
    const Deadline now = Clock::now();
    for (Active& active : active_) {
        if (active.watched) set_watched(active, false, now);
    }
    on_doorbell();
}

void Hub::on_doorbell() noexcept {
    if (!attended_) want_doorbell();
    poll();
}

// The fence keeps poll()'s look at the flags behind the store: see Channel::raise_flag().
void Hub::want_doorbell() noexcept {
    board_.wants_doorbell.store(1);
    std::atomic_thread_fence(std::memory_order_seq_cst);
}

bool Hub::sweep(Deadline now) noexcept {
    for (std::size_t i = active_.size(); i-- > 0;) {
        Active& active = active_[i];
        if (active.watched && std::exchange(active.busy, false)) active.since = now;
        if (now - active.since < kCoolingTime) continue;
        if (active.watched) {
            set_watched(active, false, now);
        } else {
            Protocol* protocol = active.protocol;
            const std::uint32_t number = active.number;
            deactivate(number);
            protocol->poll();
            start_rest(number);
        }
    }
    return !active_.empty();
}

bool Hub::await_copies(RemoteKey key) noexcept {
    // Orders the key's suspension before this load: see direct_copy.h.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (board_.copies_in_flight.load() == 0) return true;
    bool all_ended = true;
    for (const Slot& slot : slots_) {
        const Channel* channel = slot.channel;
        if (channel == nullptr) continue;
        all_ended &=
            end_peers_copy(channel->other().guard, channel->peer(), channel->socket(), key);
    }
    // Relaxed: a copy that has ended is forgotten now or next time.
    std::erase_if(loose_copies_, [](const LooseCopy& copy) {
        return copy.guard->turn.load(std::memory_order_relaxed) % 2 == 0 ||
               has_let_go(*copy.peer, copy.socket);
    });
    for (const LooseCopy& copy : loose_copies_) {
        all_ended &= end_peers_copy(*copy.guard, *copy.peer, copy.socket, key);
    }
    return all_ended;
}

}  // namespace dapple::soft::shm
