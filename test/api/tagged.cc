#include "test/api/tagged.h"

#include <cstring>

namespace dapple::test::tags {

DAT_EP_ATTR attributes(DAT_COUNT depth) {
    DAT_EP_ATTR result = endpoint_attributes();
    result.service_type = DAPPLE_SERVICE_TYPE_TAGGED;
    result.max_recv_dtos = result.max_request_dtos = depth;
    return result;
}

DAPPLE_TAG_GROUP_HANDLE make_group(const Node& node, DAT_EVD_HANDLE evd, DAT_COUNT depth) {
    DAPPLE_TAG_GROUP_HANDLE group = DAT_HANDLE_NULL;
    ok(dapple_tag_group_create(node.ia, node.pz, evd, depth, 4, &group));
    return group;
}

DAT_RETURN send(const Endpoint& ep, const Region& source, std::uint64_t tag, std::uint64_t id,
                int flags) {
    DAT_LMR_TRIPLET segment = source.local();
    return dapple_tag_send(ep.handle, 1, &segment, cookie(id), tag, nullptr,
                           static_cast<DAT_COMPLETION_FLAGS>(flags));
}

DAT_RETURN receive(DAPPLE_TAG_SOURCE source, const Region& sink, std::uint64_t tag,
                   std::uint64_t id, std::uint64_t ignore) {
    DAT_LMR_TRIPLET segment = sink.local();
    return dapple_tag_recv(source, 1, &segment, cookie(id), tag, ignore);
}

void inject(const Endpoint& ep, std::uint64_t word, std::uint64_t tag, Where where) {
    DAT_RETURN status = DAT_SUCCESS;
    eventually([&] {
        status = dapple_tag_inject(ep.handle, &word, sizeof word, tag, nullptr);
        return DAT_GET_TYPE(status) != DAT_INSUFFICIENT_RESOURCES;
    });
    if (status != DAT_SUCCESS) ok(status, where);
}

Done done_of(const DAT_EVENT& event, Where where) {
    CALLED_FROM(where);
    REQUIRE(event.event_number == DAPPLE_TAG_EVENT);
    DAPPLE_TAG_EVENT_DATA envelope{};
    std::memcpy(&envelope, event.event_extension_data, sizeof envelope);
    return {event.event_data.dto_completion_event_data, envelope};
}

Done expect(DAT_EVD_HANDLE evd, std::uint64_t id, DAT_DTO_COMPLETION_STATUS status, Where where) {
    const Done done = done_of(next_event(evd, where), where);
    CALLED_FROM(where);
    REQUIRE(done.user_cookie.as_64 == id);
    REQUIRE(done.status == status);
    return done;
}

DAPPLE_TAG_MESSAGE await(DAPPLE_TAG_SOURCE source, std::uint64_t tag, std::uint64_t ignore,
                         Where where) {
    DAPPLE_TAG_MESSAGE message{};
    DAT_RETURN status = DAT_SUCCESS;
    eventually([&] {
        return (status = dapple_tag_probe(source, tag, ignore, &message)) != DAT_QUEUE_EMPTY;
    });
    ok(status, where);
    return message;
}

void expect_crossing(Node& from, const Endpoint& sender, Node& to, const Endpoint& receiver,
                     std::size_t size, Where where) {
    const Region sink = to.region(size);
    ok(receive(receiver.handle, sink, 903, 901), where);
    ok(send(sender, from.region_with(98, size), 903, 902), where);
    expect(sender.requests, 902, DAT_DTO_SUCCESS, where);
    expect(receiver.receives, 901, DAT_DTO_SUCCESS, where);
    CALLED_FROM(where);
    CHECK(sink.holds(98));
}

}  // namespace dapple::test::tags
