#include "test/soak/round.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <utility>

#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

constexpr int kLocal = DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
constexpr Extents kWord{{{{0, sizeof(std::uint64_t)}}}, 1};

int remote_access(const Abilities& abilities) {
    return DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG |
           (abilities.atomics ? int{DAT_IB_MEM_PRIV_REMOTE_ATOMIC} : 0);
}

Extents target_of(const Step& step) { return {{{{step.target, step.length}}}, 1}; }

struct Segments {
    Segments(const Buffer& buffer, const Extents& extents) {
        for (const Extent& extent : extents) each[count++] = buffer.segment(extent);
    }

    DAT_LMR_TRIPLET each[kMostSegments]{};
    DAT_COUNT count = 0;
};

}  // namespace

Round::Round(const Site& site, const Script& script, unsigned number, unsigned side)
    : site_(site),
      seed_(script.seed),
      number_(number),
      side_(side),
      exposure_(script.exposure(number, side)),
      ours_(script.turn(number, side)),
      theirs_(script.turn(number, 1 - side)),
      exposed_(site, theirs_.target_bytes,
               kLocal | (exposure_ == Exposure::region ? remote_access(site.abilities) : 0)),
      exposed_key_(exposed_.remote_key()) {
    for (Turn* turn : {&ours_, &theirs_}) {
        for (Step& step : turn->steps) {
            if (step.kind == Kind::invitation) step.length = sizeof(Invitation);
        }
    }

    Dice dice = script.private_dice(number, side);
    for (const Step& step : ours_.steps) {
        const unsigned segments = step.is_read() ? site.abilities.read_segments : kMostSegments;
        sources_.push_back(allot(dice, step.length, step.is_atomic() ? 1 : segments));
    }
    for (std::uint32_t index = 0; const Step& step : theirs_.steps) {
        if (step.kind == Kind::read) exposed_.put(target_of(step), step.content, step.length);
        if (step.takes_receive()) {
            const std::uint32_t room = (step.is_write() ? 0 : step.length) + dice.magnitude(7);
            receives_.push_back({index, allot(dice, room, kMostSegments)});
        }
        ++index;
    }
    local_.emplace(site, local_bytes_, kLocal);

    if (exposure_ == Exposure::region) return;
    const auto create = exposure_ == Exposure::window ? dat_rmr_create : dat_rmr_create_for_ep;
    require(create(site.pz, &window_), "creating an RMR");
}

Round::~Round() {
    free_window();
    exposed_.deregister();
    local_->deregister();

    // Work that did not succeed may have moved any part of its bytes.
    for (std::uint32_t i = requests_checked_; i < requests(); ++i) local_->wipe(sources_[i]);
    for (const Receive& receive : receives_) {
        if (!receive.checked) local_->wipe(receive.extents);
    }
    if (!revoked_) {
        exposed_.wipe(kWord);
        for (const Step& step : theirs_.steps) {
            if (step.is_read() || step.is_write()) exposed_.wipe(target_of(step));
        }
    }
    if (const auto stray = local_->first_stray()) {
        fail(text("a stray byte at %u of the local memory", *stray));
    }
    if (const auto stray = exposed_.first_stray()) {
        fail(text("a stray byte at %u of the %s memory", *stray, revoked_ ? "revoked" : "exposed"));
    }
}

void Round::fail(const std::string& what) const {
    soak::fail(text("connection %#" PRIx64 ", side %u, round %u: ", seed_, side_, number_) + what);
}

// Segments lie apart and at any alignment, and some are empty. An atomic's result is aligned.
Extents Round::allot(Dice& dice, std::uint32_t length, unsigned most_segments) {
    Extents extents;
    extents.count = dice.one_in(3) ? 1 + dice.below(most_segments) : 1;
    if (length == 0 && dice.one_in(2)) extents.count = 0;
    for (unsigned i = 0; i < extents.count; ++i) {
        const std::uint32_t short_one = std::min(length, dice.below(12));
        const std::uint32_t piece =
            i + 1 == extents.count
                ? length
                : dice.among({short_one, length - short_one, dice.below(length + 1)});
        local_bytes_ += most_segments == 1 ? -local_bytes_ % 8 : dice.below(16);
        extents.each[i] = {local_bytes_, piece};
        local_bytes_ += piece + 1;
        length -= piece;
    }
    return extents;
}

void Round::post_request(std::uint32_t index, DAT_EP_HANDLE ep, DAT_DTO_COOKIE cookie) {
    const Step& step = ours_.steps[index];
    const auto flags = static_cast<DAT_COMPLETION_FLAGS>(step.flags);
    auto [local, count] = Segments(*local_, sources_[index]);
    DAT_RMR_TRIPLET remote{};
    if (invitation_) remote = {invitation_->address + step.target, step.length, invitation_->key};
    if (step.content != nullptr && !step.is_read()) {
        local_->put(sources_[index], step.content, step.length);
    }

    switch (step.kind) {
        case Kind::bind: {
            const DAT_LMR_TRIPLET range = exposed_.segment(exposed_.whole());
            const auto access = static_cast<DAT_MEM_PRIV_FLAGS>(remote_access(site_.abilities));
            return require(dat_rmr_bind(window_, exposed_.lmr(), &range, access, DAT_VA_TYPE_VA, ep,
                                        cookie, flags, &exposed_key_),
                           "dat_rmr_bind");
        }
        case Kind::invitation: {
            const Invitation own{exposed_.segment({}).virtual_address, exposed_key_, number_};
            local_->put(sources_[index], &own, sizeof own);
            [[fallthrough]];
        }
        case Kind::send:
            return require(dat_ep_post_send(ep, count, local, cookie, flags), "dat_ep_post_send");
        case Kind::send_invalidate:
            return require(dat_ep_post_send_with_invalidate(ep, count, local, cookie, flags,
                                                            DAT_TRUE, remote.rmr_context),
                           "dat_ep_post_send_with_invalidate");
        case Kind::write:
            return require(dat_ep_post_rdma_write(ep, count, local, cookie, &remote, flags),
                           "dat_ep_post_rdma_write");
        case Kind::write_immediate:
            return require(dat_ib_post_rdma_write_immed(ep, count, local, cookie, &remote,
                                                        step.operand, flags),
                           "dat_ib_post_rdma_write_immed");
        case Kind::read:
        case Kind::read_back:
            return require(dat_ep_post_rdma_read(ep, count, local, cookie, &remote, flags),
                           "dat_ep_post_rdma_read");
        case Kind::fetch_add:
            return require(
                dat_ib_post_fetch_and_add(ep, step.operand, local, cookie, &remote, flags),
                "dat_ib_post_fetch_and_add");
        case Kind::compare_swap:
            return require(dat_ib_post_cmp_and_swap(ep, step.operand, step.swap, local, cookie,
                                                    &remote, flags),
                           "dat_ib_post_cmp_and_swap");
    }
}

void Round::post_receive(std::uint32_t index, DAT_EP_HANDLE ep, DAT_SRQ_HANDLE srq,
                         DAT_DTO_COOKIE cookie) {
    auto [local, count] = Segments(*local_, receives_[index].extents);
    require(srq != DAT_HANDLE_NULL
                ? dat_srq_post_recv(srq, count, local, cookie)
                : dat_ep_post_recv(ep, count, local, cookie, DAT_COMPLETION_DEFAULT_FLAG),
            "posting a receive");
}

void Round::check_event(const DAT_EVENT& event, int number, int operation,
                        std::uint32_t length) const {
    const auto& dto = event.event_data.dto_completion_event_data;
    if (event.event_number != number || dto.operation != operation ||
        dto.transfered_length != length) {
        fail(text("event %#x for operation %d of %u bytes should be %#x, %d and %u",
                  event.event_number, dto.operation, dto.transfered_length, number, operation,
                  length));
    }
}

void Round::check_bytes(const Buffer& buffer, const Extents& extents, const void* wanted,
                        std::uint32_t length, const char* what, std::uint32_t step) const {
    if (const auto wrong = buffer.first_difference(extents, wanted, length)) {
        fail(text("a wrong byte at %u of %u in %s, step %u", *wrong, length, what, step));
    }
}

void Round::check_request(std::uint32_t index, const DAT_EVENT* event) {
    const Step& step = ours_.steps[index];
    const auto expect = [&](int number, int operation) {
        if (event != nullptr) check_event(*event, number, operation, step.length);
    };
    switch (step.kind) {
        case Kind::bind:
            if (event != nullptr && event->event_number != DAT_RMR_BIND_COMPLETION_EVENT) {
                fail(text("event %#x for a bind", event->event_number));
            }
            break;
        case Kind::invitation:
        case Kind::send:
        case Kind::send_invalidate:
            expect(DAT_DTO_COMPLETION_EVENT, DAT_DTO_SEND);
            break;
        case Kind::write:
            expect(DAT_DTO_COMPLETION_EVENT, DAT_DTO_RDMA_WRITE);
            break;
        case Kind::write_immediate:
            expect(DAT_IB_DTO_EVENT, DAT_IB_DTO_RDMA_WRITE_IMMED);
            break;
        case Kind::read:
        case Kind::read_back:
            expect(DAT_DTO_COMPLETION_EVENT, DAT_DTO_RDMA_READ);
            break;
        case Kind::fetch_add:
            expect(DAT_IB_DTO_EVENT, DAT_IB_DTO_FETCH_ADD);
            break;
        case Kind::compare_swap:
            expect(DAT_IB_DTO_EVENT, DAT_IB_DTO_CMP_SWAP);
            break;
    }

    const void* wanted = step.is_atomic() ? static_cast<const void*>(&step.old) : step.content;
    const char* what = step.is_atomic() ? "an atomic's result"
                       : step.is_read() ? "a read"
                                        : "a request's source";
    if (wanted != nullptr) check_bytes(*local_, sources_[index], wanted, step.length, what, index);
    // At once, so that a request that completes before it has read its source is found out.
    local_->wipe(sources_[index]);
    requests_checked_ = index + 1;
    site_.ledger.totals.operations.add();
    site_.ledger.totals.bytes.add(step.is_read() ? step.length : 0);
}

void Round::check_receive(std::uint32_t index, const DAT_EVENT& event) {
    Receive& receive = receives_[index];
    const Step& step = theirs_.steps[receive.step];
    if (step.kind == Kind::write_immediate) {
        check_event(event, DAT_IB_DTO_EVENT, DAT_IB_DTO_RECV_IMMED, step.length);
        DAT_IB_EXTENSION_EVENT_DATA extension;
        std::memcpy(&extension, event.event_extension_data, sizeof extension);
        if (extension.val.immed.data != static_cast<std::uint32_t>(step.operand)) {
            fail(text("wrong immediate data, step %u", receive.step));
        }
    } else if (step.kind == Kind::send_invalidate) {
        check_event(event, DAT_DTO_COMPLETION_EVENT, DAT_DTO_RECEIVE_WITH_INVALIDATE, step.length);
        if (event.event_data.dto_completion_event_data.rmr_context != exposed_key_) {
            fail("the wrong key was invalidated");
        }
    } else {
        check_event(event, DAT_DTO_COMPLETION_EVENT, DAT_DTO_RECEIVE, step.length);
    }

    if (step.kind == Kind::invitation) {
        local_->get(receive.extents, &invitation_.emplace(), sizeof(Invitation));
        if (invitation_->round != number_) fail("a wrong byte in an invitation");
    } else if (!step.is_write()) {
        check_bytes(*local_, receive.extents, step.content, step.length, "a receive", receive.step);
        site_.ledger.totals.bytes.add(step.length);
    }
    if (!step.is_write()) local_->wipe(receive.extents, step.length);
    receive.checked = true;
    site_.ledger.totals.operations.add();
    if (!revoked_) check_writes_up_to(receive.step);
}

// A message arrives after all that was posted before it.
void Round::check_writes_up_to(std::uint32_t last) {
    for (; writes_checked_ <= last; ++writes_checked_) {
        const Step& step = theirs_.steps[writes_checked_];
        if (!step.is_write()) continue;
        check_bytes(exposed_, target_of(step), step.content, step.length, "a write",
                    writes_checked_);
        site_.ledger.totals.bytes.add(step.length);
    }
    if (writes_checked_ == theirs_.steps.size()) {
        check_bytes(exposed_, kWord, &theirs_.final_word, sizeof theirs_.final_word,
                    "the atomics' word", last);
    }
}

void Round::free_window() {
    if (window_ != DAT_HANDLE_NULL) free_patiently(dat_rmr_free, std::exchange(window_, nullptr));
}

// A write that is not in place by now never will be.
void Round::shut_out_peer() {
    if (exposure_ == Exposure::region) exposed_.deregister();
    free_window();
    const auto is_unplaced = [&](const Step& step) {
        return step.is_write() &&
               exposed_.first_difference(target_of(step), step.content, step.length);
    };
    const auto& steps = theirs_.steps;
    first_unplaced_ =
        std::find_if(steps.begin() + writes_checked_, steps.end(), is_unplaced) - steps.begin();
}

Position Round::first_missing() {
    if (!revoked_) shut_out_peer();
    const auto receive = std::ranges::find(receives_, false, &Receive::checked);
    // InfiniBand may acknowledge a send before it finds that the key to invalidate has gone.
    const bool is_owed = receive != receives_.end() &&
                         !(revoked_ && theirs_.steps[receive->step].kind == Kind::send_invalidate);
    const std::uint32_t step = is_owed ? std::min(first_unplaced_, receive->step) : first_unplaced_;
    return step < theirs_.steps.size() ? Position{number_, step} : Position{number_ + 1, 0};
}

void Round::revoke() {
    shut_out_peer();
    exposed_.wipe({{exposed_.whole()}, 1});
    revoked_ = true;
    site_.ledger.totals.revocations.add();
}

}  // namespace dapple::soak
