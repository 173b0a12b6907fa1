#include "test/soak/datagrams.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "test/soak/buffer.h"
#include "test/soak/verdict.h"

namespace dapple::soak {
namespace {

constexpr std::uint32_t kNetworkHeader = 40;
constexpr std::uint32_t kLongestDatagram = 1024;
constexpr std::uint32_t kDatagramSlot = kNetworkHeader + kLongestDatagram + 8;
constexpr std::uint32_t kLongestBurst = 300;  // more than a shared-memory ring holds

Extents extent_at(std::uint32_t slot, std::uint32_t skip, std::uint32_t length) {
    return {{Extent{slot * kDatagramSlot + skip, length}}, 1};
}

// An endpoint with one EVD for all its events.
class Postbox {
public:
    explicit Postbox(const Site& site)
        : site_(site), memory_(site, kLongestBurst * kDatagramSlot, DAT_MEM_PRIV_ALL_FLAG) {
        constexpr auto kStreams = static_cast<DAT_EVD_FLAGS>(
            DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_CR_FLAG);
        require(dat_evd_create(site.ia, 16, DAT_HANDLE_NULL, kStreams, &evd_), "dat_evd_create");
        const DAT_EP_ATTR attributes{
            .service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD),
            .max_message_size = kLongestDatagram,
            .max_recv_dtos = kLongestBurst,
            .max_request_dtos = kLongestBurst,
            .max_recv_iov = 1,
            .max_request_iov = 1};
        require(dat_ep_create(site.ia, site.pz, evd_, evd_, evd_, &attributes, &ep_),
                "dat_ep_create");
    }
    Postbox(const Postbox&) = delete;
    ~Postbox() {
        require(dat_ib_ud_ah_free(ep_, &way_), "dat_ib_ud_ah_free");
        require(dat_ep_free(ep_), "dat_ep_free");
        require(dat_evd_free(evd_), "dat_evd_free");
        if (memory_.first_stray()) fail("a datagram has left a stray byte");
    }

    void meet(Postbox& other) {
        DAT_CONN_QUAL qualifier = 0;
        DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
        require(dat_psp_create_any(site_.ia, &qualifier, other.evd_, DAT_PSP_CONSUMER_FLAG, &psp),
                "dat_psp_create_any");
        DAT_SOCK_ADDR address = site_.address;
        require(dat_ep_connect(ep_, &address, qualifier, site_.timeout(), 0, nullptr,
                               DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
                "dat_ep_connect");
        const DAT_EVENT request = other.next(DAT_IB_UD_CONNECTION_REQUEST_EVENT);
        require(dat_cr_accept(request.event_data.cr_arrival_event_data.cr_handle, other.ep_, 0,
                              nullptr),
                "dat_cr_accept");
        learn_way();
        other.learn_way();
        require(dat_psp_free(psp), "dat_psp_free");
    }

    void send_burst(Postbox& to, Dice& dice) {
        std::vector<std::vector<unsigned char>> burst(1 + dice.magnitude(9) % kLongestBurst);
        for (std::uint32_t slot = 0; slot < burst.size(); ++slot) {
            burst[slot].resize(1 + dice.magnitude(10));
            std::ranges::generate(burst[slot], [&] { return dice.roll() | 1; });
            DAT_LMR_TRIPLET room = to.memory_.segment({slot * kDatagramSlot, kDatagramSlot});
            require(dat_ep_post_recv(to.ep_, 1, &room, {.as_64 = slot}, {}), "dat_ep_post_recv");
        }
        for (std::uint32_t slot = 0; slot < burst.size(); ++slot) {
            const Extents source = extent_at(slot, 0, burst[slot].size());
            memory_.put(source, burst[slot].data(), burst[slot].size());
            DAT_LMR_TRIPLET segment = memory_.segment(*source.begin());
            require(dat_ib_post_send_ud(ep_, 1, &segment, &way_, DAT_DTO_COOKIE{.as_64 = slot},
                                        DAT_COMPLETION_DEFAULT_FLAG),
                    "dat_ib_post_send_ud");
        }
        for (std::uint32_t slot = 0; slot < burst.size(); ++slot) {
            const std::uint32_t length = burst[slot].size();
            finish(slot, length);
            memory_.wipe(extent_at(slot, 0, length));
            to.finish(slot, kNetworkHeader + length);
            const Extents payload = extent_at(slot, kNetworkHeader, length);
            if (const auto at = to.memory_.first_difference(payload, burst[slot].data(), length)) {
                fail(text("datagram %u of %u bytes differs at %u", slot, length, *at));
            }
            to.memory_.wipe(extent_at(slot, 0, kNetworkHeader + length));
            site_.ledger.totals.datagrams.add();
        }
    }

private:
    DAT_EVENT next(unsigned number) const {
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        DAT_RETURN status = DAT_SUCCESS;
        do {
            status = dat_evd_wait(evd_, site_.timeout(), 1, &event, &more);
        } while (DAT_GET_TYPE(status) == DAT_INTERRUPTED_CALL);
        require(status, "waiting on a datagram endpoint");
        if (event.event_number != number) {
            fail(text("a datagram endpoint has event %#x, not %#x", event.event_number, number));
        }
        return event;
    }

    void learn_way() {
        DAT_IB_EXTENSION_EVENT_DATA found{};
        const DAT_EVENT event = next(DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
        std::memcpy(&found, event.event_extension_data, sizeof found);
        way_ = found.remote_ah;
    }

    void finish(std::uint32_t slot, std::uint32_t length) const {
        const auto done = next(DAT_IB_DTO_EVENT).event_data.dto_completion_event_data;
        if (done.status != DAT_DTO_SUCCESS || done.user_cookie.as_64 != slot ||
            done.transfered_length != length) {
            fail(text("in place of datagram %u of %u bytes, one of %u ended with status %d", slot,
                      length, done.transfered_length, done.status));
        }
    }

    const Site& site_;
    Buffer memory_;
    DAT_EVD_HANDLE evd_ = DAT_HANDLE_NULL;
    DAT_EP_HANDLE ep_ = DAT_HANDLE_NULL;
    DAT_IB_ADDR_HANDLE way_{};
};

}  // namespace

void exchange_datagrams(const Site& site, Dice& dice) {
    Postbox one(site);
    Postbox other(site);
    one.meet(other);
    for (unsigned rounds = 1 + dice.below(3); rounds > 0; --rounds) {
        one.send_burst(other, dice);
        other.send_burst(one, dice);
    }
}

}  // namespace dapple::soak
