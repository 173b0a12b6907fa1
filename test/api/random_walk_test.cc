// Seeded random calls, each checked against a model. DAT_TEST_SEED picks other walks.

#include <algorithm>
#include <cstdlib>
#include <deque>

#include "test/api/fixture.h"

namespace dapple::test {
namespace {

// SplitMix64.
class Dice {
public:
    explicit Dice(std::uint64_t seed) : state_(seed) {}

    std::size_t below(std::size_t limit) {
        std::uint64_t value = state_ += 0x9E3779B97F4A7C15;
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
        value = (value ^ value >> 27) * 0x94D049BB133111EB;
        return (value ^ value >> 31) % limit;
    }

private:
    std::uint64_t state_;
};

template <typename Walk>
void take_walks(int steps) {
    const char* chosen = std::getenv("DAT_TEST_SEED");
    const std::uint64_t first = chosen != nullptr ? std::strtoull(chosen, nullptr, 0) : 1;
    for (std::uint64_t seed = first; seed < first + 3; ++seed) {
        Walk walk(seed);
        for (int step = 0; step < steps; ++step) {
            INFO("DAT_TEST_SEED=", seed, ", step ", step);
            walk.step();
        }
        walk.finish();
    }
}

// Makes, uses and frees objects. The model knows which are alive, in use, and hold which events.
class ObjectWalk {
public:
    explicit ObjectWalk(std::uint64_t seed) : dice_(seed) {
        objects_.push_back({DAT_HANDLE_TYPE_PZ, node_.pz});
        objects_.push_back({DAT_HANDLE_TYPE_CNO, node_.cno()});
        create_evd();
    }

    void step() {
        static constexpr void (ObjectWalk::*kMoves[])() = {
            &ObjectWalk::create_plain, &ObjectWalk::create_evd,     &ObjectWalk::create_lmr,
            &ObjectWalk::create_ep,    &ObjectWalk::free_any,       &ObjectWalk::free_any,
            &ObjectWalk::free_any,     &ObjectWalk::post,           &ObjectWalk::post,
            &ObjectWalk::post,         &ObjectWalk::take,           &ObjectWalk::resize,
            &ObjectWalk::move_evd,     &ObjectWalk::toggle_waitable};
        (this->*kMoves[dice_.below(std::size(kMoves))])();
    }

    void finish() {
        for (const DAT_HANDLE_TYPE type :
             {DAT_HANDLE_TYPE_EP, DAT_HANDLE_TYPE_LMR, DAT_HANDLE_TYPE_EVD, DAT_HANDLE_TYPE_CNO,
              DAT_HANDLE_TYPE_PZ}) {
            for (Object& object : objects_) {
                if (object.alive && object.type == type) free(object);
            }
        }
        ok(node_.close(DAT_CLOSE_GRACEFUL_FLAG));
    }

private:
    struct Object {
        DAT_HANDLE_TYPE type;
        DAT_HANDLE handle;
        std::vector<Object*> uses = {};
        int users = 0;
        bool alive = true;

        std::size_t length = 0;
        std::deque<std::uintptr_t> events = {};
        bool waitable = true;
    };

    // Whether the call succeeded, which it must unless `error` says how it fails.
    static bool expect(DAT_RETURN status, DAT_RETURN_TYPE error, Where where = Where::current()) {
        INFO("called from line ", where.line());
        REQUIRE(DAT_GET_TYPE(status) == error);
        return error == DAT_SUCCESS;
    }

    static DAT_RETURN_TYPE unless_freed(const Object& object, DAT_RETURN_TYPE usual = DAT_SUCCESS) {
        return object.alive ? usual : DAT_INVALID_HANDLE;
    }

    // One of the latest few of its type, alive or not.
    Object& pick(DAT_HANDLE_TYPE type) {
        std::size_t skip = dice_.below(4);
        Object* found = nullptr;
        for (std::size_t i = objects_.size(); i-- > 0;) {
            if (objects_[i].type != type) continue;
            found = &objects_[i];
            if (skip-- == 0) break;
        }
        return *found;
    }

    static void set_uses(Object& object, const std::vector<Object*>& uses) {
        for (Object* used : object.uses) --used->users;
        object.uses = uses;
        for (Object* used : object.uses) ++used->users;
    }

    Object& add(DAT_HANDLE_TYPE type, DAT_HANDLE handle, const std::vector<Object*>& uses = {}) {
        objects_.push_back({type, handle});
        set_uses(objects_.back(), uses);
        return objects_.back();
    }

    void create_plain() {
        if (dice_.below(2) == 0) {
            add(DAT_HANDLE_TYPE_PZ, node_.zone());
        } else {
            add(DAT_HANDLE_TYPE_CNO, node_.cno());
        }
    }

    void create_evd() {
        Object& cno = pick(DAT_HANDLE_TYPE_CNO);
        const std::size_t length = 1 + dice_.below(4);
        const auto flags = static_cast<DAT_EVD_FLAGS>(DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG |
                                                      DAT_EVD_CONNECTION_FLAG);
        DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
        if (expect(dat_evd_create(node_.ia, length, cno.handle, flags, &evd), unless_freed(cno))) {
            add(DAT_HANDLE_TYPE_EVD, evd, {&cno}).length = length;
        }
    }

    void create_lmr() {
        Object& pz = pick(DAT_HANDLE_TYPE_PZ);
        Region region{memory_};
        if (expect(node_.try_enrol(region, DAT_MEM_TYPE_VIRTUAL, {.for_va = memory_.data},
                                   kEveryAccess, pz.handle),
                   unless_freed(pz))) {
            add(DAT_HANDLE_TYPE_LMR, region.lmr, {&pz});
        }
    }

    void create_ep() {
        Object& pz = pick(DAT_HANDLE_TYPE_PZ);
        Object& transfers = pick(DAT_HANDLE_TYPE_EVD);
        Object& connections = pick(DAT_HANDLE_TYPE_EVD);
        const DAT_EP_ATTR attributes = endpoint_attributes();
        DAT_EP_HANDLE ep = DAT_HANDLE_NULL;
        if (expect(dat_ep_create(node_.ia, pz.handle, transfers.handle, transfers.handle,
                                 connections.handle, &attributes, &ep),
                   unless_freed(pz, unless_freed(transfers, unless_freed(connections))))) {
            add(DAT_HANDLE_TYPE_EP, ep, {&pz, &transfers, &connections});
        }
    }

    static void free(Object& object) {
        const auto call = object.type == DAT_HANDLE_TYPE_PZ    ? dat_pz_free
                          : object.type == DAT_HANDLE_TYPE_CNO ? dat_cno_free
                          : object.type == DAT_HANDLE_TYPE_EVD ? dat_evd_free
                          : object.type == DAT_HANDLE_TYPE_LMR ? dat_lmr_free
                                                               : dat_ep_free;
        if (expect(call(object.handle),
                   unless_freed(object, object.users > 0 ? DAT_INVALID_STATE : DAT_SUCCESS))) {
            object.alive = false;
            set_uses(object, {});
        }
    }

    void free_any() {
        free(objects_[objects_.size() - 1 -
                      dice_.below(std::min<std::size_t>(objects_.size(), 12))]);
    }

    void post() {
        Object& evd = pick(DAT_HANDLE_TYPE_EVD);
        const bool full = evd.events.size() == evd.length;
        if (expect(post_software(evd.handle, ++serial_),
                   unless_freed(evd, full ? DAT_QUEUE_FULL : DAT_SUCCESS))) {
            evd.events.push_back(serial_);
        }
    }

    void take() {
        Object& evd = pick(DAT_HANDLE_TYPE_EVD);
        const std::size_t threshold = dice_.below(evd.length + 1);
        DAT_EVENT event{};
        DAT_COUNT more = -1;
        if (threshold == 0) {
            const auto outcome = evd.events.empty() ? DAT_QUEUE_EMPTY : DAT_SUCCESS;
            if (!expect(dat_evd_dequeue(evd.handle, &event), unless_freed(evd, outcome))) return;
        } else {
            const auto outcome = !evd.waitable                   ? DAT_INVALID_STATE
                                 : evd.events.size() < threshold ? DAT_TIMEOUT_EXPIRED
                                                                 : DAT_SUCCESS;
            const DAT_RETURN status = dat_evd_wait(evd.handle, 0, threshold, &event, &more);
            if (!expect(status, unless_freed(evd, outcome))) return;
            REQUIRE(more == evd.events.size() - 1);
        }
        REQUIRE(software_value(event) == evd.events.front());
        evd.events.pop_front();
    }

    void resize() {
        Object& evd = pick(DAT_HANDLE_TYPE_EVD);
        const std::size_t length = 1 + dice_.below(5);
        const auto outcome = length < evd.events.size() ? DAT_INVALID_STATE : DAT_SUCCESS;
        if (expect(dat_evd_resize(evd.handle, length), unless_freed(evd, outcome))) {
            evd.length = length;
        }
    }

    void move_evd() {
        Object& evd = pick(DAT_HANDLE_TYPE_EVD);
        Object& cno = pick(DAT_HANDLE_TYPE_CNO);
        if (expect(dat_evd_modify_cno(evd.handle, cno.handle),
                   unless_freed(evd, unless_freed(cno)))) {
            set_uses(evd, {&cno});
        }
    }

    void toggle_waitable() {
        Object& evd = pick(DAT_HANDLE_TYPE_EVD);
        const auto call = evd.waitable ? dat_evd_set_unwaitable : dat_evd_clear_unwaitable;
        if (expect(call(evd.handle), unless_freed(evd))) evd.waitable = !evd.waitable;
    }

    Dice dice_;
    Node node_;
    Bytes memory_ = node_.allocate(64);
    std::deque<Object> objects_;
    std::uintptr_t serial_ = 0;
};

// Posts bursts of operations in either direction. The model is a copy of each side's memory.
class TransferWalk {
public:
    explicit TransferWalk(std::uint64_t seed) : dice_(seed) {
        for (Side& side : sides_) {
            side.source.fill(dice_.below(1000));
            side.model.resize(kSize);
        }
    }

    void step() {
        const std::size_t direction = dice_.below(2);
        Side& from = sides_[direction];
        Side& to = sides_[1 - direction];
        for (std::size_t count = 1 + dice_.below(kBurst); count > 0; --count) post(from, to);
        if (dice_.below(4) == 0) ok(dat_evd_resize(from.ep.requests, 40 + dice_.below(500)));
        if (dice_.below(4) == 0) ok(dat_evd_resize(to.ep.receives, 40 + dice_.below(500)));
        // Its arrival shows that everything before it has been placed.
        send(from, to, from.source.part(0, 1), 0, kNoFlags);
        const bool reconnecting = dice_.below(16) == 0;
        if (reconnecting) ok(dat_ep_disconnect(from.ep.handle, DAT_CLOSE_GRACEFUL_FLAG));

        settle(to.ep.receives, receives_);
        settle(from.ep.requests, requests_);
        for (const auto& [sink, expected] : reads_) REQUIRE(sink.equals(expected.data()));
        reads_.clear();
        REQUIRE(to.target.equals(to.model.data()));
        if (reconnecting) reconnect();
    }

    void finish() {
        for (const Side& side : sides_) {
            expect_no_event(side.ep.receives);
            expect_no_event(side.ep.requests);
        }
    }

private:
    static constexpr std::size_t kSize = 320 * kKiB;
    static constexpr std::size_t kBurst = 8;

    struct Side {
        Side(Node& node, const Endpoint& endpoint)
            : ep(endpoint),
              source(node.region(kSize)),
              target(node.region(kSize)),
              sinks(node.region(kBurst * kSize)) {}

        Endpoint ep;
        Region source;  // never changes
        Region target;  // the peer's operations act on this
        Region sinks;   // a slot for each read or atomic of a burst
        std::vector<std::uint8_t> model;
    };

    struct Due {
        std::uint64_t id;
        std::size_t length;
    };

    struct Read {
        Region sink;
        std::vector<std::uint8_t> expected;
    };

    void post(Side& from, Side& to) {
        const std::size_t size =
            1 + dice_.below(std::min(kSize, std::size_t{2} << dice_.below(19)));
        const std::size_t offset = dice_.below(kSize - size + 1);
        const Region source = from.source.part(dice_.below(kSize - size + 1), size);
        // Without a fence, a write may overtake an earlier read of the same bytes.
        const int flags = (dice_.below(3) == 0 ? DAT_COMPLETION_SUPPRESS_FLAG : 0) |
                          (reads_.empty() ? 0 : DAT_COMPLETION_BARRIER_FENCE_FLAG);
        const Region sink = from.sinks.part(reads_.size() * kSize, size);
        std::uint8_t* modelled = &to.model[offset];

        const std::size_t kind = dice_.below(4);
        if (kind == 0) return send(from, to, source, offset, flags);
        if (kind == 1) {
            ok(from.ep.read(sink, to.target.part(offset, size).remote(), due(size, flags), flags));
            reads_.push_back({sink, {modelled, modelled + size}});
        } else if (kind == 2 && device().atomics && reads_.empty()) {
            add(from, to, offset / 8 * 8);
        } else {
            ok(from.ep.write(source, to.target.part(offset, size).remote(), due(size, flags),
                             flags));
            std::copy_n(source.data, size, modelled);
        }
    }

    void send(Side& from, Side& to, const Region& source, std::size_t offset, int flags) {
        if (!reads_.empty()) flags |= DAT_COMPLETION_BARRIER_FENCE_FLAG;
        receives_.push_back({++serial_, source.size});
        ok(to.ep.receive(to.target.from(offset), serial_));
        ok(from.ep.send(source, due(source.size, flags), flags));
        std::copy_n(source.data, source.size, &to.model[offset]);
    }

    void add(Side& from, Side& to, std::size_t offset) {
        const std::uint64_t addend = dice_.below(~std::size_t{0});
        const Region result = from.sinks.part(0, 8);
        const Bytes word{&to.model[offset], 8};
        ok(from.ep.fetch_add(result, to.target.part(offset, 8).remote(), addend, due(8, 0)));
        reads_.push_back({result, {word.data, word.data + 8}});
        word.set_word(word.word() + addend);
    }

    // The cookie for a request.
    std::uint64_t due(std::size_t length, int flags) {
        ++serial_;
        if ((flags & DAT_COMPLETION_SUPPRESS_FLAG) == 0) requests_.push_back({serial_, length});
        return serial_;
    }

    static void settle(DAT_EVD_HANDLE evd, std::vector<Due>& list) {
        for (const auto [id, length] : list) {
            REQUIRE(expect_success(evd, id).transfered_length == length);
        }
        list.clear();
    }

    void reconnect() {
        for (const Side& side : sides_) {
            side.ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
            ok(dat_ep_reset(side.ep.handle));
        }
        pair_.join(pair_.client, pair_.server);
    }

    Dice dice_;
    Pair pair_;
    Side sides_[2] = {{pair_.near, pair_.client}, {pair_.far, pair_.server}};
    std::vector<Due> requests_;
    std::vector<Due> receives_;
    std::vector<Read> reads_;
    std::uint64_t serial_ = 0;
};

TEST_CASE("random walk: objects, their lifetimes and their events") {
    take_walks<ObjectWalk>(rounds(2000));
}

TEST_CASE("random walk: transfers, resizes and reconnections") {
    on_each_data_path([] { take_walks<TransferWalk>(rounds(150)); });
}

}  // namespace
}  // namespace dapple::test
