#include "dapl/hooks/describer.h"

#include <algorithm>
#include <cstring>

#include "base/quoting.h"
#include "base/socket_address.h"
#include "dapl/hooks/text.h"

namespace dapple::hooks {
namespace {

constexpr std::size_t kMostSegmentsShown = 8;
constexpr DAT_COUNT kMostPrivateBytesShown = 64;
// No provider takes more, so a greater size is wild.
constexpr DAT_COUNT kMostPrivateBytes = 512;

std::string address_text(const void* pointer) {
    return pointer != nullptr ? hex(reinterpret_cast<std::uintptr_t>(pointer)) : "NULL";
}

}  // namespace

// Braces around the fields that are written during its life.
class Describer::Structure : NonMovable {
public:
    explicit Structure(Describer& owner, std::uint64_t mask = ~std::uint64_t{0})
        : owner_(owner), mask_(mask) {
        owner_.text_ += '{';
    }
    ~Structure() noexcept(false) {
        if (std::uncaught_exceptions() == 0) owner_.text_ += '}';
    }

    // A field outside a query's mask may hold anything.
    template <typename T>
    void masked(std::uint64_t bit, std::string_view name, const T& value) {
        if (has(bit)) owner_.field(name, value);
    }
    bool has(std::uint64_t bit) const noexcept { return (mask_ & bit) != 0; }

private:
    Describer& owner_;
    std::uint64_t mask_;
};

void Describer::begin_field(std::string_view name) {
    if (!text_.empty() && text_.back() != '{') text_ += ", ";
    text_.append(name).append("=");
}

// ---- Plain values ----

void Describer::show(std::string_view, const Verbatim& value) { text_ += value.text; }

void Describer::show(std::string_view, int number) { text_ += std::to_string(number); }

void Describer::show(std::string_view name, DAT_UINT32 number) {
    if (name != "timeout") return show(name, DAT_UINT64{number});
    text_ += number == DAT_TIMEOUT_INFINITE ? "infinite" : std::to_string(number) + "us";
}

void Describer::show(std::string_view name, DAT_UINT64 number) {
    const bool is_bits = name.ends_with("address") || name.ends_with("context") ||
                         name.ends_with("mask") || name == "cookie" || name == "data" ||
                         name == "tag" || name == "ignore";
    text_ += is_bits ? hex(number) : std::to_string(number);
}

void Describer::show(std::string_view, DAT_CONTEXT context) { text_ += hex(context.as_64); }

void Describer::show(std::string_view name, void* pointer) {
    if (name == "private_data") {
        return show(name, private_data(pointer, seen_.call.get<DAT_COUNT>("private_data_size")));
    }
    const ObjectPointer object = objects_.find(pointer);
    text_ += object ? object->name : address_text(pointer);
    if (object && object == seen_.created) text_.append("@").append(address_text(pointer));
    if (object && !object->live) text_ += "(freed)";
}

void Describer::show(std::string_view, const void* buffer) { text_ += address_text(buffer); }

void Describer::show(std::string_view name, const DAT_UINT64* number) {
    number != nullptr ? show(name, *number) : show(name, DAT_HANDLE_NULL);
}

void Describer::show(std::string_view, const char* text) {
    text_ += text != nullptr ? quoted_text({text, ::strnlen(text, DAT_NAME_MAX_LENGTH)}) : "NULL";
}

void Describer::show(std::string_view, const sockaddr* address) {
    const auto known = SocketAddress::from(address);
    if (!known) {
        text_ +=
            address != nullptr ? "{family=" + std::to_string(address->sa_family) + '}' : "NULL";
    } else if (known->port() == 0 || known->is_by_lid()) {
        text_ += known->host_text();
    } else {
        text_ += known->family() == AF_INET ? known->host_text() : '[' + known->host_text() + ']';
        text_.append(":").append(std::to_string(known->port()));
    }
}

void Describer::show(std::string_view name, const DAT_LMR_TRIPLET* segments) {
    if (segments == nullptr) return show(name, DAT_HANDLE_NULL);
    if (name != "segments") return show(name, *segments);
    const auto all = segments_of(seen_.call, seen_.subject ? seen_.subject->most_segments : 1);
    text_ += '[';
    for (const DAT_LMR_TRIPLET& segment : all.first(std::min(all.size(), kMostSegmentsShown))) {
        if (&segment != all.data()) text_ += ", ";
        show(name, segment);
    }
    text_ += all.size() > kMostSegmentsShown ? ", ...]" : "]";
}

void Describer::show(std::string_view name, DAT_PROVIDER_INFO* const& first_entry) {
    text_ += '[';
    for (DAT_COUNT i = 0; i < *seen_.call.get<DAT_COUNT*>("count"); ++i) {
        if (i != 0) text_ += ", ";
        show(name, (&first_entry)[i]->ia_name);
    }
    text_ += ']';
}

void Describer::show(std::string_view, va_list*) { text_ += "..."; }

Describer::Verbatim Describer::private_data(const void* data, DAT_COUNT size) {
    if (data == nullptr || size < 0 || size > kMostPrivateBytes) return {address_text(data)};
    const std::size_t shown = std::min(size, kMostPrivateBytesShown);
    return {quoted_text({static_cast<const char*>(data), shown}) +
            (size > kMostPrivateBytesShown ? "..." : "")};
}

// ---- Small structures ----

void Describer::show(std::string_view, const DAT_LMR_TRIPLET& segment) {
    const Structure braces(*this);
    field("address", segment.virtual_address);
    field("length", segment.segment_length);
    field("lmr_context", segment.lmr_context);
}

void Describer::show(std::string_view, const DAT_RMR_TRIPLET& segment) {
    const Structure braces(*this);
    field("address", segment.virtual_address);
    field("length", segment.segment_length);
    field("rmr_context", segment.rmr_context);
}

// Each of its members starts with an address or an LMR.
void Describer::show(std::string_view name, const DAT_REGION_DESCRIPTION& region) {
    show(name, region.for_va);
}

void Describer::show(std::string_view, const DAT_OS_WAIT_PROXY_AGENT& agent) {
    const Structure braces(*this);
    field("function", Verbatim{address_text(reinterpret_cast<void*>(agent.proxy_agent_func))});
    field("instance_data", Verbatim{address_text(agent.instance_data)});
}

void Describer::show(std::string_view, const DAT_COMM& comm) {
    const Structure braces(*this);
    field("domain", comm.domain);
    field("type", comm.type);
    field("protocol", comm.protocol);
}

void Describer::show(std::string_view, const DAT_IB_ADDR_HANDLE& destination) {
    const Structure braces(*this);
    field("qpn", destination.qpn);
    field("address", reinterpret_cast<const sockaddr*>(&destination.ia_addr));
}

void Describer::show(std::string_view, const DAPPLE_TAG_MESSAGE& message) {
    const Structure braces(*this);
    field("ep", message.ep_handle);
    field("tag", message.tag);
    field("length", message.length);
    if (message.has_data != DAT_FALSE) field("data", message.data);
    if (message.claim != 0) field("claim", message.claim);
}

// ---- Events ----

void Describer::show(std::string_view, const DAT_EVENT& event) {
    const Structure braces(*this);
    text_ += constant_text(event.event_number);
    const unsigned number = event.event_number;
    const DAT_EVENT_DATA& data = event.event_data;
    if (number == DAT_SOFTWARE_EVENT) {
        field("pointer", Verbatim{address_text(data.software_event_data.pointer)});
    }
    if (&event != seen_.event) return;  // the program's own, which may hold anything

    if (seen_.completion) {
        completion_fields(*seen_.completion);
    } else if (number == DAT_CONNECTION_REQUEST_EVENT ||
               number == DAT_IB_UD_CONNECTION_REQUEST_EVENT) {
        field("sp", data.cr_arrival_event_data.sp_handle.psp_handle);
        field("conn_qual", data.cr_arrival_event_data.conn_qual);
        field("cr", data.cr_arrival_event_data.cr_handle);
    } else if (number >= DAT_ASYNC_ERROR_EVD_OVERFLOW && number < DAT_SOFTWARE_EVENT) {
        field("handle", data.asynch_error_event_data.dat_handle);
        field("reason", data.asynch_error_event_data.reason);
    } else if (number != DAT_SOFTWARE_EVENT && number != DAT_IB_COLLECTIVE_EVENT) {
        connection_fields(event);
    }
    if (number >= DAT_IB_DTO_EVENT && number <= DAT_IB_COLLECTIVE_EVENT) extension_fields(event);
}

// The operation is that of the post, since not every provider reports one.
void Describer::completion_fields(const Completion& completion) {
    const bool is_bind = seen_.event->event_number == DAT_RMR_BIND_COMPLETION_EVENT;
    field(is_bind ? "rmr" : "ep", completion.owner);
    field("cookie", completion.cookie);
    field("status", completion.status);
    const auto& envelope = completion.envelope;
    const bool was_cut_short = envelope && completion.status == DAT_DTO_ERR_LOCAL_LENGTH;
    if (!is_bind && (completion.status == DAT_DTO_SUCCESS || was_cut_short)) {
        field("length", completion.bytes);
    }
    if (envelope) field("tag", envelope->tag);
    if (envelope && envelope->has_data != DAT_FALSE) field("data", envelope->data);
    if (!seen_.completed) return;
    field("operation", Verbatim{std::string(name_of(seen_.completed->operation))});
    field("since_post", Verbatim{time_text(nanoseconds(seen_.end - seen_.completed->posted))});
}

void Describer::connection_fields(const DAT_EVENT& event) {
    const DAT_CONNECTION_EVENT_DATA& data = event.event_data.connect_event_data;
    field("ep", data.ep_handle);
    const unsigned number = event.event_number;
    const bool is_answer = number == DAT_CONNECTION_EVENT_ESTABLISHED ||
                           number == DAT_CONNECTION_EVENT_PEER_REJECTED ||
                           number == DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED ||
                           number == DAT_IB_UD_CONNECTION_REJECT_EVENT;
    // The data goes when its EP does.
    if (!is_answer || data.private_data_size == 0 || !objects_.is_live(data.ep_handle)) return;
    field("private_data_size", data.private_data_size);
    field("private_data", private_data(data.private_data, data.private_data_size));
}

void Describer::extension_fields(const DAT_EVENT& event) {
    DAT_IB_EXTENSION_EVENT_DATA data{};
    std::memcpy(&data, event.event_extension_data, sizeof data);
    field("type", data.type);
    if (data.type == DAT_IB_RDMA_WRITE_IMMED_DATA || data.type == DAT_IB_RECV_IMMED_DATA) {
        field("data", data.val.immed.data);
    } else if (data.type == DAT_IB_UD_REMOTE_AH || data.type == DAT_IB_UD_PASSIVE_REMOTE_AH) {
        field("remote_ah", data.remote_ah);
    }
}

// ---- Attributes and parameters ----

// Of an IA's many attributes, those that tell which it is and that programs most often exceed.
void Describer::show(std::string_view, const DAT_IA_ATTR& attr) {
    Structure fields(*this, seen_.call.get<DAT_IA_ATTR_MASK>("ia_mask"));
    fields.masked(DAT_IA_FIELD_IA_ADAPTER_NAME, "adapter_name", attr.adapter_name);
    fields.masked(DAT_IA_FIELD_IA_ADDRESS_PTR, "address", attr.ia_address_ptr);
    fields.masked(DAT_IA_FIELD_IA_MAX_EPS, "max_eps", attr.max_eps);
    fields.masked(DAT_IA_FIELD_IA_MAX_DTO_PER_EP, "max_dto_per_ep", attr.max_dto_per_ep);
    fields.masked(DAT_IA_FIELD_IA_MAX_EVD_QLEN, "max_evd_qlen", attr.max_evd_qlen);
    fields.masked(DAT_IA_FIELD_IA_MAX_MESSAGE_SIZE, "max_message_size", attr.max_message_size);
}

void Describer::show(std::string_view, const DAT_PROVIDER_ATTR& attr) {
    Structure fields(*this, seen_.call.get<DAT_PROVIDER_ATTR_MASK>("provider_mask"));
    fields.masked(DAT_PROVIDER_FIELD_PROVIDER_NAME, "provider_name", attr.provider_name);
    fields.masked(DAT_PROVIDER_FIELD_MAX_PRIVATE_DATA_SIZE, "max_private_data_size",
                  attr.max_private_data_size);
}

void Describer::ep_attr_fields(Structure& fields, const DAT_EP_ATTR& attr) {
    fields.masked(DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE, "service_type", attr.service_type);
    fields.masked(DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, "max_message_size", attr.max_message_size);
    fields.masked(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE, "max_rdma_size", attr.max_rdma_size);
    fields.masked(DAT_EP_FIELD_EP_ATTR_QOS, "qos", attr.qos);
    fields.masked(DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, "recv_completion_flags",
                  attr.recv_completion_flags);
    fields.masked(DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS, "request_completion_flags",
                  attr.request_completion_flags);
    fields.masked(DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, "max_recv_dtos", attr.max_recv_dtos);
    fields.masked(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, "max_request_dtos", attr.max_request_dtos);
    fields.masked(DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV, "max_recv_iov", attr.max_recv_iov);
    fields.masked(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV, "max_request_iov", attr.max_request_iov);
    fields.masked(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN, "max_rdma_read_in", attr.max_rdma_read_in);
    fields.masked(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT, "max_rdma_read_out",
                  attr.max_rdma_read_out);
    fields.masked(DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW, "srq_soft_hw", attr.srq_soft_hw);
    fields.masked(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV, "max_rdma_read_iov",
                  attr.max_rdma_read_iov);
    fields.masked(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV, "max_rdma_write_iov",
                  attr.max_rdma_write_iov);
}

void Describer::show(std::string_view, const DAT_EP_ATTR& attr) {
    Structure fields(*this);
    ep_attr_fields(fields, attr);
}

void Describer::show(std::string_view, const DAT_SRQ_ATTR& attr) {
    const Structure braces(*this);
    field("max_recv_dtos", attr.max_recv_dtos);
    field("max_recv_iov", attr.max_recv_iov);
    field("low_watermark", attr.low_watermark);
}

// Its mask is not one of bits.
void Describer::show(std::string_view, const DAT_CNO_PARAM& param) {
    const Structure braces(*this);
    field("ia", param.ia_handle);
    field("proxy_type", param.proxy_type);
    if (param.proxy_type == DAT_PROXY_TYPE_AGENT) field("agent", param.proxy.agent);
    if (param.proxy_type == DAT_PROXY_TYPE_FD) field("fd", param.proxy.fd);
}

void Describer::show(std::string_view, const DAT_CR_PARAM& param) {
    Structure fields(*this, seen_.call.get<DAT_CR_PARAM_MASK>("mask"));
    fields.masked(DAT_CR_FIELD_REMOTE_IA_ADDRESS_PTR, "remote_address",
                  param.remote_ia_address_ptr);
    fields.masked(DAT_CR_FIELD_REMOTE_PORT_QUAL, "remote_port_qual", param.remote_port_qual);
    fields.masked(DAT_CR_FIELD_PRIVATE_DATA_SIZE, "private_data_size", param.private_data_size);
    if (fields.has(DAT_CR_FIELD_PRIVATE_DATA_SIZE) && fields.has(DAT_CR_FIELD_PRIVATE_DATA)) {
        field("private_data", private_data(param.private_data, param.private_data_size));
    }
    fields.masked(DAT_CR_FIELD_LOCAL_EP_HANDLE, "local_ep", param.local_ep_handle);
}

void Describer::show(std::string_view, const DAT_EP_PARAM& param) {
    Structure fields(*this, seen_.call.get<DAT_EP_PARAM_MASK>("mask"));
    fields.masked(DAT_EP_FIELD_IA_HANDLE, "ia", param.ia_handle);
    fields.masked(DAT_EP_FIELD_EP_STATE, "ep_state", param.ep_state);
    if (seen_.call.id == CallId::ep_query) {  // a modify's pointers may lead anywhere
        fields.masked(DAT_EP_FIELD_LOCAL_PORT_QUAL, "local_port_qual", param.local_port_qual);
        fields.masked(DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR, "remote_address",
                      param.remote_ia_address_ptr);
        fields.masked(DAT_EP_FIELD_REMOTE_PORT_QUAL, "remote_port_qual", param.remote_port_qual);
    }
    fields.masked(DAT_EP_FIELD_PZ_HANDLE, "pz", param.pz_handle);
    fields.masked(DAT_EP_FIELD_RECV_EVD_HANDLE, "recv_evd", param.recv_evd_handle);
    fields.masked(DAT_EP_FIELD_REQUEST_EVD_HANDLE, "request_evd", param.request_evd_handle);
    fields.masked(DAT_EP_FIELD_CONNECT_EVD_HANDLE, "connect_evd", param.connect_evd_handle);
    fields.masked(DAT_EP_FIELD_SRQ_HANDLE, "srq", param.srq_handle);
    ep_attr_fields(fields, param.ep_attr);
}

void Describer::show(std::string_view, const DAT_CSP_PARAM& param) {
    Structure fields(*this, seen_.call.get<DAT_CSP_PARAM_MASK>("mask"));
    fields.masked(DAT_CSP_FIELD_IA_HANDLE, "ia", param.ia_handle);
    fields.masked(DAT_CSP_FIELD_COMM, "comm", param.comm);
    fields.masked(DAT_CSP_FIELD_IA_ADDRESS, "address", param.address_ptr);
    fields.masked(DAT_CSP_FIELD_EVD_HANDLE, "evd", param.evd_handle);
}

void Describer::show(std::string_view, const DAT_EVD_PARAM& param) {
    Structure fields(*this, seen_.call.get<DAT_EVD_PARAM_MASK>("mask"));
    fields.masked(DAT_EVD_FIELD_IA_HANDLE, "ia", param.ia_handle);
    fields.masked(DAT_EVD_FIELD_EVD_QLEN, "evd_qlen", param.evd_qlen);
    fields.masked(DAT_EVD_FIELD_EVD_STATE, "evd_state", param.evd_state);
    fields.masked(DAT_EVD_FIELD_CNO, "cno", param.cno_handle);
    fields.masked(DAT_EVD_FIELD_EVD_FLAGS, "evd_flags", param.evd_flags);
}

void Describer::show(std::string_view, const DAT_LMR_PARAM& param) {
    Structure fields(*this, seen_.call.get<DAT_LMR_PARAM_MASK>("mask"));
    fields.masked(DAT_LMR_FIELD_IA_HANDLE, "ia", param.ia_handle);
    fields.masked(DAT_LMR_FIELD_MEM_TYPE, "mem_type", param.mem_type);
    fields.masked(DAT_LMR_FIELD_REGION_DESC, "region_desc", param.region_desc);
    fields.masked(DAT_LMR_FIELD_LENGTH, "length", param.length);
    fields.masked(DAT_LMR_FIELD_PZ_HANDLE, "pz", param.pz_handle);
    fields.masked(DAT_LMR_FIELD_MEM_PRIV, "mem_priv", param.mem_priv);
    fields.masked(DAT_LMR_FIELD_VA_TYPE, "va_type", param.va_type);
    fields.masked(DAT_LMR_FIELD_LMR_CONTEXT, "lmr_context", param.lmr_context);
    fields.masked(DAT_LMR_FIELD_RMR_CONTEXT, "rmr_context", param.rmr_context);
    fields.masked(DAT_LMR_FIELD_REGISTERED_SIZE, "registered_size", param.registered_size);
    fields.masked(DAT_LMR_FIELD_REGISTERED_ADDRESS, "registered_address", param.registered_address);
}

void Describer::show(std::string_view, const DAT_PSP_PARAM& param) {
    Structure fields(*this, seen_.call.get<DAT_PSP_PARAM_MASK>("mask"));
    fields.masked(DAT_PSP_FIELD_IA_HANDLE, "ia", param.ia_handle);
    fields.masked(DAT_PSP_FIELD_CONN_QUAL, "conn_qual", param.conn_qual);
    fields.masked(DAT_PSP_FIELD_EVD_HANDLE, "evd", param.evd_handle);
    fields.masked(DAT_PSP_FIELD_PSP_FLAGS, "psp_flags", param.psp_flags);
}

void Describer::show(std::string_view, const DAT_PZ_PARAM& param) {
    Structure fields(*this, seen_.call.get<DAT_PZ_PARAM_MASK>("mask"));
    fields.masked(DAT_PZ_FIELD_IA_HANDLE, "ia", param.ia_handle);
}

void Describer::show(std::string_view, const DAT_RMR_PARAM& param) {
    Structure fields(*this, seen_.call.get<DAT_RMR_PARAM_MASK>("mask"));
    fields.masked(DAT_RMR_FIELD_IA_HANDLE, "ia", param.ia_handle);
    fields.masked(DAT_RMR_FIELD_PZ_HANDLE, "pz", param.pz_handle);
    fields.masked(DAT_RMR_FIELD_LMR_TRIPLET, "lmr_triplet", param.lmr_triplet);
    fields.masked(DAT_RMR_FIELD_MEM_PRIV, "mem_priv", param.mem_priv);
    fields.masked(DAT_RMR_FIELD_RMR_CONTEXT, "rmr_context", param.rmr_context);
    fields.masked(DAT_RMR_FIELD_RMR_SCOPE, "rmr_scope", param.rmr_scope);
    fields.masked(DAT_RMR_FIELD_VA_TYPE, "va_type", param.va_type);
}

void Describer::show(std::string_view, const DAT_RSP_PARAM& param) {
    Structure fields(*this, seen_.call.get<DAT_RSP_PARAM_MASK>("mask"));
    fields.masked(DAT_RSP_FIELD_IA_HANDLE, "ia", param.ia_handle);
    fields.masked(DAT_RSP_FIELD_CONN_QUAL, "conn_qual", param.conn_qual);
    fields.masked(DAT_RSP_FIELD_EVD_HANDLE, "evd", param.evd_handle);
    fields.masked(DAT_RSP_FIELD_EP_HANDLE, "ep", param.ep_handle);
}

void Describer::show(std::string_view, const DAT_SRQ_PARAM& param) {
    Structure fields(*this, seen_.call.get<DAT_SRQ_PARAM_MASK>("mask"));
    fields.masked(DAT_SRQ_FIELD_IA_HANDLE, "ia", param.ia_handle);
    fields.masked(DAT_SRQ_FIELD_SRQ_STATE, "srq_state", param.srq_state);
    fields.masked(DAT_SRQ_FIELD_PZ_HANDLE, "pz", param.pz_handle);
    fields.masked(DAT_SRQ_FIELD_MAX_RECV_DTO, "max_recv_dtos", param.max_recv_dtos);
    fields.masked(DAT_SRQ_FIELD_MAX_RECV_IOV, "max_recv_iov", param.max_recv_iov);
    fields.masked(DAT_SRQ_FIELD_LOW_WATERMARK, "low_watermark", param.low_watermark);
    fields.masked(DAT_SRQ_FIELD_AVAILABLE_DTO_COUNT, "available_dto_count",
                  param.available_dto_count);
    fields.masked(DAT_SRQ_FIELD_OUTSTANDING_DTO_COUNT, "outstanding_dto_count",
                  param.outstanding_dto_count);
}

}  // namespace dapple::hooks
