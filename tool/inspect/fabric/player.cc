#include "tool/inspect/fabric/player.h"

#include <cstring>
#include <sstream>

#include "base/clock.h"
#include "tool/bench/payload.h"

namespace dapple::inspect {
namespace {

using bench::check;

constexpr DAT_COUNT kEvdLength = 16;
constexpr DAT_TIMEOUT kConnectMicroseconds = 8'000'000;
constexpr DAT_TIMEOUT kGlanceMicroseconds = 100'000;
constexpr std::chrono::seconds kLongestWait{10};

// The numbers of the payloads in private data.
constexpr std::uint64_t kQuestion = 1000;
constexpr std::uint64_t kAnswer = 1001;

std::string hex(unsigned value) {
    std::ostringstream text;
    text << std::showbase << std::hex << value;
    return text.str();
}

std::string event_text(unsigned number) {
    switch (number) {
        case DAT_CONNECTION_EVENT_NON_PEER_REJECTED:
            return "the connection was refused";
        case DAT_CONNECTION_EVENT_UNREACHABLE:
            return "the peer cannot be reached";
        case DAT_CONNECTION_EVENT_TIMED_OUT:
            return "the connect timed out";
        case DAT_CONNECTION_EVENT_BROKEN:
            return "the connection broke";
        case DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR:
            return "the accept was not completed";
        case DAT_IB_UD_CONNECTION_ERROR_EVENT:
            return "the exchange of datagram addresses failed";
        default:
            return "event " + hex(number) + " came";
    }
}

std::array<std::byte, 48> private_data(std::uint64_t number) {
    std::array<std::byte, 48> data{};
    bench::fill_payload(data, number);
    return data;
}

// It may arrive padded.
void verify_private_data(const void* data, DAT_COUNT size, std::uint64_t number) {
    const auto expected = private_data(number);
    if (size < std::ssize(expected) || std::memcmp(data, expected.data(), expected.size()) != 0) {
        throw std::runtime_error("the private data is wrong");
    }
}

}  // namespace

Player::Player(const std::string& ia_name, const bench::Control& control, bool leads)
    : control_(control),
      leads_(leads),
      ia_(ia_name),
      region_(ia_.register_memory(
          buffer_.bytes(),
          DAT_MEM_PRIV_ALL_FLAG |
              (offers(DAT_IB_ATTR_FETCH_AND_ADD) ? DAT_IB_MEM_PRIV_REMOTE_ATOMIC : 0))),
      completions_(ia_.make_evd(
          kEvdLength, static_cast<DAT_EVD_FLAGS>(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG))),
      connections_(ia_.make_evd(kEvdLength, DAT_EVD_CONNECTION_FLAG)) {}

void Player::resign(const bench::Control& control, const std::exception& error) noexcept try {
    const bool is_fault = dynamic_cast<const NotOffered*>(&error) == nullptr;
    Note note{is_fault ? Note::Kind::failure : Note::Kind::not_offered};
    std::string_view(error.what()).copy(note.text.data(), note.text.size() - 1);
    control.send(note);
    control.hang_up();
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it has left already
}

Player::Note Player::hear() const {
    Note note = control_.receive<Note>();
    if (note.kind == Note::Kind::ready) return note;
    note.text.back() = '\0';
    const std::string text = std::string("on the other side, ") + note.text.data();
    if (note.kind == Note::Kind::not_offered) throw NotOffered(text);
    throw std::runtime_error(text);
}

// If the other has left, what it said last matters more than that.
Player::Note Player::meet(const Note& own) const {
    try {
        control_.send(own);
    } catch (const std::runtime_error&) {
        for (;;) hear();
    }
    return hear();
}

DAT_EVENT Player::await(DAT_EVD_HANDLE evd, int number) const {
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    const Deadline deadline = Clock::now() + kLongestWait;
    while (const DAT_RETURN status = dat_evd_wait(evd, kGlanceMicroseconds, 1, &event, &more)) {
        if (DAT_GET_TYPE(status) != DAT_TIMEOUT_EXPIRED) bench::throw_dat(status, "dat_evd_wait");
        while (control_.has_left()) hear();
        if (Clock::now() < deadline) continue;
        throw std::runtime_error("no event came for " + std::to_string(kLongestWait.count()) +
                                 " s");
    }
    if (number == 0 || static_cast<int>(event.event_number) == number) return event;
    throw std::runtime_error(event_text(event.event_number));
}

DAT_EVENT Player::await_completion() const {
    const DAT_EVENT event = await(completions_, 0);
    const auto status = event.event_number == DAT_RMR_BIND_COMPLETION_EVENT
                            ? event.event_data.rmr_completion_event_data.status
                            : event.event_data.dto_completion_event_data.status;
    if (status == DAT_DTO_SUCCESS) return event;
    throw std::runtime_error("an operation completed with DAT_DTO_COMPLETION_STATUS " +
                             std::to_string(status));
}

DAT_CR_HANDLE Player::request(DAT_EP_HANDLE endpoint, int event) {
    if (leads_) {
        Note follower = meet({});
        auto question = private_data(kQuestion);
        check(dat_ep_connect(endpoint, reinterpret_cast<sockaddr*>(&follower.address),
                             follower.qualifier, kConnectMicroseconds, question.size(),
                             question.data(), DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
              "dat_ep_connect");
        return DAT_HANDLE_NULL;
    }
    Note own;
    std::memcpy(&own.address, ia_.attributes().ia_address_ptr, sizeof own.address);
    DAT_EVD_HANDLE requests = ia_.make_evd(kEvdLength, DAT_EVD_CR_FLAG);
    DAT_PSP_HANDLE listener = DAT_HANDLE_NULL;
    check(dat_psp_create_any(ia_.handle(), &own.qualifier, requests, DAT_PSP_CONSUMER_FLAG,
                             &listener),
          "dat_psp_create_any");
    meet(own);
    DAT_CR_HANDLE cr = await(requests, event).event_data.cr_arrival_event_data.cr_handle;
    DAT_CR_PARAM given{};
    check(dat_cr_query(cr, DAT_CR_FIELD_ALL, &given), "dat_cr_query");
    verify_private_data(given.private_data, given.private_data_size, kQuestion);
    return cr;
}

DAT_EVENT Player::connect(DAT_EP_HANDLE endpoint, bool datagram) {
    DAT_CR_HANDLE cr = request(endpoint, datagram ? int{DAT_IB_UD_CONNECTION_REQUEST_EVENT}
                                                  : int{DAT_CONNECTION_REQUEST_EVENT});
    auto answer = answer_data();
    if (!leads_) check(dat_cr_accept(cr, endpoint, answer.size(), answer.data()), "dat_cr_accept");
    const DAT_EVENT event =
        await(connections_, datagram ? int{DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED}
                                     : int{DAT_CONNECTION_EVENT_ESTABLISHED});
    if (leads_) verify_answer(event);
    return event;
}

void Player::disconnect(DAT_EP_HANDLE endpoint) const {
    meet();
    if (leads_) check(dat_ep_disconnect(endpoint, DAT_CLOSE_GRACEFUL_FLAG), "dat_ep_disconnect");
    await(connections_, DAT_CONNECTION_EVENT_DISCONNECTED);
}

DAT_LMR_TRIPLET Player::local(std::uint32_t size) const {
    return {reinterpret_cast<std::uintptr_t>(buffer_.data()), size, region_.local_key};
}

DAT_RMR_TRIPLET Player::remote(std::uint32_t size) const {
    return {reinterpret_cast<std::uintptr_t>(buffer_.data()), size, region_.remote_key};
}

std::array<std::byte, 48> Player::answer_data() { return private_data(kAnswer); }

void Player::verify_answer(const DAT_EVENT& event) {
    const DAT_CONNECTION_EVENT_DATA& data = event.event_data.connect_event_data;
    verify_private_data(data.private_data, data.private_data_size, kAnswer);
}

}  // namespace dapple::inspect
