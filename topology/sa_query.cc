#include "topology/sa_query.h"

#include <infiniband/umad_sa.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "topology/attribute.h"
#include "topology/codes.h"

namespace dapple::topology {
namespace {

using namespace path_record;

// Which of a PathRecord's fields a query fills in.
constexpr std::uint64_t kByDestinationGid = 1 << 2;
constexpr std::uint64_t kBySourceGid = 1 << 3;
constexpr std::uint64_t kByReversible = 1 << 11;
constexpr std::uint64_t kByPathCount = 1 << 12;

Mad request_for(Gid source, Gid destination, std::uint32_t transaction) {
    Attribute record;
    record.set(kSourcePrefix, source.prefix);
    record.set(kSourceGuid, source.guid);
    record.set(kDestinationPrefix, destination.prefix);
    record.set(kDestinationGuid, destination.guid);
    record.set(kReversible, 1);
    record.set(kPathCount, 1);

    umad_sa_packet packet{
        .mad_hdr = {.base_version = UMAD_BASE_VERSION,
                    .mgmt_class = UMAD_CLASS_SUBN_ADM,
                    .class_version = UMAD_SA_CLASS_VERSION,
                    .method = UMAD_METHOD_GET,
                    .tid = htobe64(transaction),
                    .attr_id = htobe16(UMAD_SA_ATTR_PATH_REC)},
        .comp_mask = htobe64(kByDestinationGid | kBySourceGid | kByReversible | kByPathCount)};
    std::ranges::copy(record.bytes, packet.data);
    return std::bit_cast<Mad>(packet);
}

class Reply {
public:
    explicit Reply(const Mad& mad) {
        const auto packet = std::bit_cast<umad_sa_packet>(mad);
        header_ = packet.mad_hdr;
        std::copy_n(packet.data, record_.bytes.size(), record_.bytes.begin());
    }

    // The kernel keeps the upper half of a transaction's number for itself.
    bool answers(std::uint32_t first_transaction, std::uint32_t transactions) const {
        const std::uint32_t transaction = be64toh(header_.tid);
        return header_.mgmt_class == UMAD_CLASS_SUBN_ADM &&
               header_.method == UMAD_METHOD_GET_RESP &&
               be16toh(header_.attr_id) == UMAD_SA_ATTR_PATH_REC &&
               transaction - first_transaction < transactions;
    }

    bool is_busy() const {
        return (status() & UMAD_STATUS_BUSY) != 0 || sa_status() == UMAD_SA_STATUS_NO_RESOURCES;
    }

    std::optional<Path> path(Guid source, Guid destination) const {
        if (sa_status() == UMAD_SA_STATUS_NO_RECORDS || sa_status() == UMAD_SA_STATUS_INVALID_GID) {
            return std::nullopt;
        }
        if (status() != UMAD_STATUS_SUCCESS) {
            throw std::runtime_error("it refused the query with status " +
                                     std::to_string(status()));
        }
        if (record_.get(kSourceGuid) != source || record_.get(kDestinationGuid) != destination ||
            !is_mtu_code(record_.get(kMtu))) {
            throw std::runtime_error("its answer does not fit the query");
        }
        return Path{.slid = field<Lid>(kSlid),
                    .dlid = field<Lid>(kDlid),
                    .mtu_bytes = mtu_bytes(field(kMtu)),
                    .rate_mbps = rate_mbps(field(kRate)),
                    .mtu_code = field(kMtu),
                    .rate_code = field(kRate),
                    .packet_lifetime = field(kPacketLifetime),
                    .service_level = field(kServiceLevel),
                    .pkey = field<std::uint16_t>(kPkey),
                    .from_sa = true};
    }

private:
    unsigned status() const { return be16toh(header_.status); }
    unsigned sa_status() const { return status() >> 8; }

    template <typename Number = std::uint8_t>
    Number field(Field which) const {
        return record_.get(which);
    }

    umad_hdr header_;
    Attribute record_;
};

}  // namespace

// Each attempt has a number of its own, since the kernel refuses one that is still in flight. A
// late reply to an earlier attempt is as good as any.
std::optional<Path> SaClient::query(Gid source, Gid destination, Deadline give_up) {
    const std::uint32_t first = next_transaction_;
    const char* trouble = "it does not answer";
    for (unsigned sent = 1; sent <= patience_.attempts && Clock::now() < give_up; ++sent) {
        const Deadline deadline = std::min(Clock::now() + patience_.timeout, give_up);
        channel_->send(request_for(source, destination, next_transaction_++), deadline);
        while (const auto mad = channel_->receive(deadline)) {
            const Reply reply(*mad);
            if (!reply.answers(first, sent)) continue;
            if (!reply.is_busy()) return reply.path(source.guid, destination.guid);
            // To ask again at once would only make it busier.
            trouble = "it is busy";
        }
    }
    throw std::runtime_error(trouble);
}

}  // namespace dapple::topology
