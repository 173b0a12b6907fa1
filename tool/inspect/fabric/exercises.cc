#include "tool/inspect/fabric/exercises.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "tool/bench/payload.h"

namespace dapple::inspect {
namespace {

using bench::check;

constexpr DAT_DTO_COOKIE kCookie{};
constexpr DAT_COMPLETION_FLAGS kNoFlags = DAT_COMPLETION_DEFAULT_FLAG;

// Inline, just over a packet, and many packets.
constexpr std::array<std::uint32_t, 3> kSizes{1, 4097, Player::kMostBytes};

void require(bool is_offered, const char* what) {
    if (!is_offered) throw NotOffered(std::string("the device has no ") + what);
}

DAT_IB_EXTENSION_EVENT_DATA extension_in(const DAT_EVENT& event) {
    DAT_IB_EXTENSION_EVENT_DATA data{};
    std::memcpy(&data, event.event_extension_data, sizeof data);
    return data;
}

// One transfer, in one direction. The player that acts posts it, and the other is its target.
struct Move {
    void fill() const { bench::fill_payload(player.bytes(size), number); }
    void verify() const { bench::verify_payload(player.bytes(size), number); }

    void post_receive(std::uint32_t bytes) const {
        DAT_LMR_TRIPLET segment = player.local(bytes);
        check(dat_ep_post_recv(endpoint, bytes != 0, &segment, kCookie, kNoFlags),
              "dat_ep_post_recv");
    }
    void send(std::uint32_t bytes) const {
        DAT_LMR_TRIPLET segment = player.local(bytes);
        check(dat_ep_post_send(endpoint, bytes != 0, &segment, kCookie, kNoFlags),
              "dat_ep_post_send");
        player.await_completion();
    }

    Player& player;
    DAT_EP_HANDLE endpoint;
    bool acts;
    std::uint32_t size;
    std::uint64_t number;
};

void each_way(Player& player, DAT_EP_HANDLE endpoint, std::span<const std::uint32_t> sizes,
              const std::function<void(const Move&)>& make) {
    std::uint64_t number = 0;
    for (const bool acts : {player.leads(), !player.leads()}) {
        for (const std::uint32_t size : sizes) {
            std::ranges::fill(player.bytes(size), std::byte{0});
            make({player, endpoint, acts, size, ++number});
            player.meet();
        }
    }
}

DAT_EP_HANDLE new_endpoint(const Player& player, const DAT_EP_ATTR* attributes = nullptr) {
    return player.ia().make_endpoint(player.completions(), player.connections(), attributes);
}

void on_a_connection(Player& player, std::span<const std::uint32_t> sizes,
                     const std::function<void(const Move&)>& make) {
    DAT_EP_HANDLE endpoint = new_endpoint(player);
    player.connect(endpoint);
    each_way(player, endpoint, sizes, make);
    player.disconnect(endpoint);
}

void play_connect(Player& player) { on_a_connection(player, {}, {}); }

void play_reject(Player& player) {
    DAT_CR_HANDLE cr = player.request(new_endpoint(player), DAT_CONNECTION_REQUEST_EVENT);
    if (player.leads()) {
        Player::verify_answer(
            player.await(player.connections(), DAT_CONNECTION_EVENT_PEER_REJECTED));
    } else {
        auto answer = Player::answer_data();
        check(dat_cr_reject(cr, answer.size(), answer.data()), "dat_cr_reject");
    }
}

// The target has posted its receive.
void move_by_send(const Move& move) {
    move.player.meet();
    if (move.acts) {
        move.fill();
        return move.send(move.size);
    }
    const DAT_EVENT event = move.player.await_completion();
    if (event.event_data.dto_completion_event_data.transfered_length != move.size) {
        throw std::runtime_error("a message arrived with the wrong length");
    }
    move.verify();
}

void play_send(Player& player) {
    on_a_connection(player, kSizes, [](const Move& move) {
        if (!move.acts) move.post_receive(move.size);
        move_by_send(move);
    });
}

// An empty send follows, since on iWARP a write's completion does not mean that it is in place.
void move_by_write(const Move& move, const DAT_RMR_TRIPLET& own) {
    if (!move.acts) move.post_receive(0);
    const DAT_RMR_TRIPLET target = move.player.meet({.memory = own}).memory;
    if (!move.acts) {
        move.player.await_completion();
        return move.verify();
    }
    move.fill();
    DAT_LMR_TRIPLET segment = move.player.local(move.size);
    check(dat_ep_post_rdma_write(move.endpoint, 1, &segment, kCookie, &target, kNoFlags),
          "dat_ep_post_rdma_write");
    move.player.await_completion();
    move.send(0);
}

void play_write(Player& player) {
    on_a_connection(player, kSizes,
                    [&](const Move& move) { move_by_write(move, player.remote(move.size)); });
}

void play_read(Player& player) {
    on_a_connection(player, kSizes, [&](const Move& move) {
        if (!move.acts) move.fill();
        const DAT_RMR_TRIPLET source = player.meet({.memory = player.remote(move.size)}).memory;
        if (!move.acts) return;
        DAT_LMR_TRIPLET segment = player.local(move.size);
        check(dat_ep_post_rdma_read(move.endpoint, 1, &segment, kCookie, &source, kNoFlags),
              "dat_ep_post_rdma_read");
        player.await_completion();
        move.verify();
    });
}

void play_immediate_data(Player& player) {
    require(player.offers(DAT_IB_ATTR_IMMED_DATA), "immediate data");
    on_a_connection(player, kSizes, [&](const Move& move) {
        const std::uint32_t immediate = 0x01020300 + move.number;
        move.acts ? move.fill() : move.post_receive(0);
        DAT_RMR_TRIPLET target = player.meet({.memory = player.remote(move.size)}).memory;
        DAT_LMR_TRIPLET segment = player.local(move.size);
        if (move.acts) {
            check(dat_ib_post_rdma_write_immed(move.endpoint, 1, &segment, kCookie, &target,
                                               immediate, kNoFlags),
                  "dat_ib_post_rdma_write_immed");
        }
        const DAT_EVENT event = player.await_completion();
        if (!move.acts && extension_in(event).val.immed.data != immediate) {
            throw std::runtime_error("the immediate data is wrong");
        }
        move.verify();
    });
}

// No two bytes of these are alike, so a wrong byte order shows.
constexpr std::uint64_t kOldWord = 0x0102030405060708;
constexpr std::uint64_t kNewWord = 0x1122334455667788;

void play_atomic(Player& player, const char* attribute, bool adds) {
    require(player.offers(attribute), "atomics");
    constexpr std::array<std::uint32_t, 1> kOneWord{sizeof(std::uint64_t)};
    on_a_connection(player, kOneWord, [&](const Move& move) {
        std::byte* word = player.bytes(move.size).data();
        if (!move.acts) std::memcpy(word, &kOldWord, move.size);
        DAT_RMR_TRIPLET target = player.meet({.memory = player.remote(move.size)}).memory;
        DAT_LMR_TRIPLET result = player.local(move.size);
        if (move.acts) {
            check(adds ? dat_ib_post_fetch_and_add(move.endpoint, kNewWord - kOldWord, &result,
                                                   kCookie, &target, kNoFlags)
                       : dat_ib_post_cmp_and_swap(move.endpoint, kOldWord, kNewWord, &result,
                                                  kCookie, &target, kNoFlags),
                  "posting an atomic");
            player.await_completion();
        }
        player.meet();
        if (std::memcmp(word, move.acts ? &kOldWord : &kNewWord, move.size) != 0) {
            throw std::runtime_error(move.acts ? "the result is wrong"
                                               : "the target word is wrong");
        }
    });
}

void play_rmr(Player& player) {
    require(player.ia().attributes().max_rmrs > 0, "memory windows");
    on_a_connection(player, kSizes, [&](const Move& move) {
        DAT_RMR_TRIPLET window = player.remote(move.size);
        if (!move.acts) {
            DAT_RMR_HANDLE rmr = DAT_HANDLE_NULL;
            check(dat_rmr_create(player.ia().zone(), &rmr), "dat_rmr_create");
            const DAT_LMR_TRIPLET range = player.local(move.size);
            check(
                dat_rmr_bind(rmr, player.lmr(), &range, DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
                             DAT_VA_TYPE_VA, move.endpoint, kCookie, kNoFlags, &window.rmr_context),
                "dat_rmr_bind");
            player.await_completion();
        }
        move_by_write(move, window);
    });
}

void play_srq(Player& player) {
    const bench::Ia& ia = player.ia();
    require(ia.attributes().max_srqs > 0, "shared receive queues");
    DAT_SRQ_ATTR shape{4, 1, DAT_SRQ_LW_DEFAULT};
    DAT_SRQ_HANDLE srq = DAT_HANDLE_NULL;
    check(dat_srq_create(ia.handle(), ia.zone(), &shape, &srq), "dat_srq_create");
    DAT_EP_HANDLE endpoint = DAT_HANDLE_NULL;
    check(dat_ep_create_with_srq(ia.handle(), ia.zone(), player.completions(), player.completions(),
                                 player.connections(), srq, nullptr, &endpoint),
          "dat_ep_create_with_srq");
    player.connect(endpoint);
    each_way(player, endpoint, kSizes, [&](const Move& move) {
        DAT_LMR_TRIPLET segment = player.local(move.size);
        if (!move.acts) check(dat_srq_post_recv(srq, 1, &segment, kCookie), "dat_srq_post_recv");
        move_by_send(move);
    });
    player.disconnect(endpoint);
}

void play_datagrams(Player& player) {
    require(player.offers(DAT_IB_ATTR_UD), "datagrams");
    constexpr std::uint32_t kHeaderBytes = 40;
    constexpr std::array<std::uint32_t, 2> kWithinAnyMtu{1, 256};
    const DAT_EP_ATTR attributes{
        .service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD),
        .max_message_size = kWithinAnyMtu.back(),
        .max_recv_dtos = 4,
        .max_request_dtos = 4,
        .max_recv_iov = 1,
        .max_request_iov = 1};
    DAT_EP_HANDLE endpoint = new_endpoint(player, &attributes);
    DAT_IB_ADDR_HANDLE peer = extension_in(player.connect(endpoint, true)).remote_ah;
    each_way(player, endpoint, kWithinAnyMtu, [&](const Move& move) {
        move.acts ? move.fill() : move.post_receive(kHeaderBytes + move.size);
        player.meet();
        DAT_LMR_TRIPLET segment = player.local(move.size);
        if (move.acts) {
            check(dat_ib_post_send_ud(endpoint, 1, &segment, &peer, kCookie, kNoFlags),
                  "dat_ib_post_send_ud");
        }
        player.await_completion();
        if (move.acts) return;
        bench::verify_payload(player.bytes(kHeaderBytes + move.size).last(move.size), move.number);
    });
}

constexpr std::array<Exercise, 11> kExercises{
    {{"connect", play_connect},
     {"reject", play_reject},
     {"send", play_send},
     {"write", play_write},
     {"read", play_read},
     {"immediate data", play_immediate_data},
     {"fetch-add", [](Player& player) { play_atomic(player, DAT_IB_ATTR_FETCH_AND_ADD, true); }},
     {"compare-swap", [](Player& player) { play_atomic(player, DAT_IB_ATTR_CMP_AND_SWAP, false); }},
     {"RMR", play_rmr},
     {"SRQ", play_srq},
     {"datagrams", play_datagrams}}};

}  // namespace

std::span<const Exercise> exercises() { return kExercises; }

}  // namespace dapple::inspect
