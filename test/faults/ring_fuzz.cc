// A libFuzzer target: scripts/fuzz //test/faults:ring_fuzz SECONDS
//
// An input is a series of moves on one shared-memory connection. The peer's are frames and stray
// bytes, and the program's are posts. No byte may change outside the memory that the peer has the
// right to write, and all work must end once and in order.

#include <sys/socket.h>

#include <cstdlib>

#include "soft_adapter/memory.h"
#include "soft_adapter/shm/reliable_link.h"
#include "soft_adapter/shm/transfer.h"

namespace dapple::soft::shm::trial {
namespace {

using adapter::Operation;

constexpr std::uint32_t kDepth = 16;
constexpr std::uint32_t kSpan = kLeastDirectBytes + 4096;
constexpr std::uint32_t kMargin = 4096;
constexpr Access kEveryAccess = Access{DAT_MEM_PRIV_ALL_FLAG} | DAT_IB_MEM_PRIV_REMOTE_ATOMIC;

void insist(bool condition) {
    if (!condition) std::abort();
}

// Zeros follow its end.
class Input {
public:
    explicit Input(std::span<const std::uint8_t> bytes) : rest_(bytes) {}

    bool empty() const { return rest_.empty(); }

    std::uint64_t take(std::size_t bytes) {
        std::uint64_t value = 0;
        for (; bytes > 0 && !empty(); --bytes, rest_ = rest_.subspan(1)) {
            value = value << 8 | rest_.front();
        }
        return value;
    }

    // Near one of the sizes that matter, or anything.
    std::uint32_t size() {
        constexpr std::uint32_t kEdges[] = {0, 0, 0, kMaxPayload, kLeastDirectBytes, kSpan};
        const std::size_t choice = take(1) % (std::size(kEdges) + 1);
        if (choice == std::size(kEdges)) return take(4);
        return kEdges[choice] + (kEdges[choice] == 0 ? take(1) : take(1) - 128);
    }

private:
    std::span<const std::uint8_t> rest_;
};

// What lasts from one input to the next. The service thread is stopped, so that runs repeat.
struct Stage {
    struct Memory {
        std::array<std::byte, kMargin> before;
        std::array<std::byte, kSpan> open;
        std::array<std::byte, kMargin> between;
        std::array<std::byte, kSpan> posted;
        std::array<std::byte, kMargin> after;
    };

    static std::uint64_t address_of(auto& bytes) { return reinterpret_cast<std::uint64_t>(&bytes); }

    Stage() {
        reactor.stop();
        peers_memory.fill(std::byte{0xFF});
        IaPage& page = *peers_shared_page.memory.as<IaPage>();
        page.identity_page = peers_page.address();
        page.key_salt = peers_keys.salt();
        peer = hub.peer_for(::getpid(), peers_shared_page.file, peers_keys.descriptor());
    }

    RemoteKey grant(std::uint64_t address, std::uint64_t length, Access access) {
        return engine.keys().grant({address, length, access, domain.scope()});
    }

    Reactor reactor;
    std::lock_guard<BiasedMutex> control_lock{reactor.mutex()};
    Engine engine{reactor, SocketAddress::loopback()};
    Hub hub{engine};
    Domain domain{engine};
    alignas(8) Memory memory{};
    RemoteKey posted_key = grant(address_of(memory.posted), kSpan, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    // One that allows writing, and two that cover the margins but lack the right or the PZ.
    std::array<RemoteKey, 3> keys = {
        grant(address_of(memory.open), kSpan, kEveryAccess),
        grant(address_of(memory), sizeof memory, DAT_MEM_PRIV_REMOTE_READ_FLAG),
        engine.keys().grant({address_of(memory), sizeof memory, kEveryAccess, engine.new_scope()})};

    SharedFile peers_shared_page =
        SharedFile::create("board", sizeof(IaPage), Mapping::Mode::read_write);
    IdentityPage peers_page{0};
    std::array<std::byte, kSpan> peers_memory;
    KeyTable peers_keys;
    RemoteKey peers_key = peers_keys.grant({address_of(peers_memory), kSpan, kEveryAccess, {}});
    std::shared_ptr<Peer> peer;
};

class Trial final : Incoming, adapter::QueuePairObserver, adapter::CompletionObserver {
public:
    Trial(Stage& stage, Input& input) : stage_(stage), input_(input) {
        stage.peer->page().attended = input.take(1) % 2;
        side().attached = side().can_copy = input.take(1) % 2;
        queue_pair_.accept(*this, {});
    }

    void move() {
        switch (input_.take(1) % 8) {
            case 0:
            case 1:
                publish();
                break;
            case 2:
                scribble();
                break;
            case 3:
                side().consumed += input_.take(1);
                break;
            case 4:
                describe(input_.take(1) % 2 == 0 ? side().transfer.source
                                                 : segment_.sides[1].transfer.destination);
                break;
            case 5:
                post_receive();
                break;
            case 6:
                post_request();
                break;
            default:
                drain();
        }
    }

    void finish() {
        queue_pair_.disconnect(false);
        for (auto [queue, posted] :
             {std::pair{&requests_, requests_posted_}, std::pair{&receives_, receives_posted_}}) {
            std::uint64_t ended = 0;
            for (adapter::PolledCompletion completion{}; queue->poll(completion) != 0;) {
                insist(completion.cookie == ended++);
            }
            insist(ended == posted);
        }
        const std::array<std::byte, kMargin> clear{};
        const Stage::Memory& memory = stage_.memory;
        for (const auto* margin : {&memory.before, &memory.between, &memory.after}) {
            insist(std::memcmp(margin, &clear, kMargin) == 0);
        }
    }

private:
    // The link is gone once a close has flushed, and is then reported.
    void drain() {
        queue_pair_.report_close();
        const queues::ReentrantLock lock(queue_pair_.domain());
        queue_pair_.group().begin_turn();
        if (!closed_) link_->drain();
    }

    Side& side() const { return segment_.sides[0]; }

    void publish() {
        FrameHeader header{};
        header.type = static_cast<FrameType>(input_.take(1) % 12);
        header.flags = input_.take(1);
        header.size = input_.size();
        header.length = input_.size();
        const std::size_t key = input_.take(1) % (stage_.keys.size() + 1);
        header.key = adapter::WireKey(key < stage_.keys.size() ? stage_.keys[key] : RemoteKey{1});
        const std::uint64_t address = Stage::address_of(stage_.memory.open) + input_.size() - 64;
        if (header.size <= kMaxPayload) {
            std::fill_n(out_.next_payload(header.size), header.size, std::byte{0xFF});
        }
        out_.publish(header, address);
    }

    void scribble() {
        const bool in_frames = input_.take(1) % 2 == 0;
        auto* bytes = in_frames ? reinterpret_cast<std::uint8_t*>(&segment_.frames)
                                : reinterpret_cast<std::uint8_t*>(&segment_.sides);
        const std::size_t offset =
            input_.take(2) % (in_frames ? sizeof segment_.frames : sizeof segment_.sides);
        bytes[offset] = input_.take(1);
        side().guard.turn = 0;  // or closing would wait a second for that copy
    }

    // The peer's side of a direct copy, with a key that is good.
    void describe(SegmentList& list) {
        list.count = input_.take(1);
        for (WireSegment& segment : std::span(list.segments).first(2)) {
            segment = {Stage::address_of(stage_.peers_memory), input_.size(),
                       adapter::WireKey(stage_.peers_key)};
        }
        side().transfer.tail.fill(std::byte{0xFF});
        segment_.sides[1].transfer.open = 1;
    }

    // One or two, of which the last ends at the margin.
    adapter::Segments take_segments(std::uint32_t length) {
        const std::uint32_t first = input_.size() % (length + 1);
        const std::uint64_t start = Stage::address_of(stage_.memory.posted);
        const std::uint32_t key = adapter::value_of(stage_.posted_key);
        segments_ = {
            {{start, first, key}, {start + kSpan - (length - first), length - first, key}}};
        return std::span(segments_).subspan(first == 0 ? 1 : 0);
    }

    void post_receive() {
        const std::uint32_t length = input_.size() % (kSpan + 1);
        const adapter::Receive receive{take_segments(length), receives_posted_, length, false};
        if (queue_pair_.post(receive) == DAT_SUCCESS) ++receives_posted_;
    }

    void post_request() {
        constexpr Operation kOperations[] = {Operation::send,  Operation::send_invalidate,
                                             Operation::write, Operation::write_immediate,
                                             Operation::read,  Operation::fetch_add};
        adapter::Request request{.operation = kOperations[input_.take(1) % std::size(kOperations)]};
        request.flags = input_.take(1) & DAT_COMPLETION_BARRIER_FENCE_FLAG;
        request.length =
            request.operation == Operation::fetch_add ? 8 : input_.size() % (kSpan + 1);
        request.segments = take_segments(request.length);
        request.cookie = requests_posted_;
        request.remote_address = Stage::address_of(stage_.peers_memory);
        request.remote_key = stage_.peers_key;
        if (queue_pair_.post(request) == DAT_SUCCESS) ++requests_posted_;
    }

    std::optional<adapter::DatagramPeer> accept_datagrams(DatagramRouter&, Origin,
                                                          adapter::PrivateData) override {
        return {};
    }
    std::unique_ptr<Link> accept(ConnectedQueuePair& queue_pair,
                                 adapter::PrivateData /*data*/) override {
        auto link = std::make_unique<ReliableLink>(stage_.hub, queue_pair);
        link->open(stage_.hub.reserve_number(),
                   {new_socket(),
                    SharedFile::map(rings_.file, sizeof(Segment), kReadWrite),
                    stage_.peer,
                    1,
                    0,
                    {}});
        link_ = link.get();
        return link;
    }
    void on_closed(DAT_EVENT_NUMBER, adapter::PrivateData,
                   const adapter::Diagnosis&) noexcept override {
        closed_ = true;
    }

    SocketAddress peer() const noexcept override { return {}; }
    adapter::PrivateData private_data() const noexcept override { return {}; }
    bool is_datagram() const noexcept override { return false; }
    void reject(adapter::PrivateData) noexcept override {}
    void on_established(std::uint16_t, adapter::PrivateData) noexcept override {}
    void on_peer_found(adapter::DatagramPeer, adapter::PrivateData) noexcept override {}
    void on_peer_refused(DAT_EVENT_NUMBER, adapter::PrivateData, const adapter::Destination&,
                         const adapter::Diagnosis&) noexcept override {}
    void on_fault() noexcept override {}
    bool on_completion() noexcept override { return false; }
    std::uint32_t on_high_watermark(std::uint32_t /*receives*/) noexcept override {
        return adapter::kNoWatermark;
    }

    static constexpr Mapping::Mode kReadWrite = Mapping::Mode::read_write;

    Stage& stage_;
    Input& input_;
    SharedFile rings_ = SharedFile::create("rings", sizeof(Segment), kReadWrite);
    Segment& segment_ = *rings_.memory.as<Segment>();
    RingWriter out_{segment_, 0};
    CompletionQueue requests_{stage_.engine.scheduler(), this};
    CompletionQueue receives_{stage_.engine.scheduler(), this};
    ConnectedQueuePair queue_pair_{stage_.engine,
                                   {.domain = &stage_.domain,
                                    .request_completions = &requests_,
                                    .receive_completions = &receives_,
                                    .requests = {kDepth, 2},
                                    .receives = {kDepth, 2},
                                    .observer = this}};
    Link* link_ = nullptr;
    bool closed_ = false;
    std::array<adapter::Segment, 2> segments_{};
    std::uint64_t requests_posted_ = 0;
    std::uint64_t receives_posted_ = 0;
};

}  // namespace
}  // namespace dapple::soft::shm::trial

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace dapple::soft::shm::trial;
    static Stage stage;
    Input input({data, size});
    Trial trial(stage, input);
    while (!input.empty()) trial.move();
    trial.finish();
    return 0;
}
