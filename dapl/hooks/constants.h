#pragma once

#include <dapple/hook.h>

#include <initializer_list>
#include <string>

// The names of DAT's constants.
namespace dapple::hooks {

struct Constant {
    unsigned value;
    const char* name;
};

using Constants = std::initializer_list<Constant>;

// An enumeration has its values in one of these, or in neither if it is best shown as a number.
template <typename Enum>
inline constexpr Constants kValues{};
template <typename Enum>
inline constexpr Constants kFlags{};

// Whatever has no name is given in hex.
std::string constant_text(unsigned value, Constants values, Constants flags);

template <typename Enum>
std::string constant_text(Enum value) {
    return constant_text(value, kValues<Enum>, kFlags<Enum>);
}

#define NAMED(constant) \
    { constant, #constant }

template <>
inline constexpr Constants kValues<DAT_BOOLEAN>{NAMED(DAT_FALSE), NAMED(DAT_TRUE)};

template <>
inline constexpr Constants kValues<DAT_CLOSE_FLAGS>{NAMED(DAT_CLOSE_ABRUPT_FLAG),
                                                    NAMED(DAT_CLOSE_GRACEFUL_FLAG)};

template <>
inline constexpr Constants kValues<DAT_HANDLE_TYPE>{
    NAMED(DAT_HANDLE_TYPE_CR),          NAMED(DAT_HANDLE_TYPE_EP),  NAMED(DAT_HANDLE_TYPE_EVD),
    NAMED(DAT_HANDLE_TYPE_IA),          NAMED(DAT_HANDLE_TYPE_LMR), NAMED(DAT_HANDLE_TYPE_PSP),
    NAMED(DAT_HANDLE_TYPE_PZ),          NAMED(DAT_HANDLE_TYPE_RMR), NAMED(DAT_HANDLE_TYPE_RSP),
    NAMED(DAT_HANDLE_TYPE_CNO),         NAMED(DAT_HANDLE_TYPE_SRQ), NAMED(DAT_HANDLE_TYPE_CSP),
    NAMED(DAPPLE_HANDLE_TYPE_TAG_GROUP)};

template <>
inline constexpr Constants kValues<DAT_HA_RELATIONSHIP>{
    NAMED(DAT_HA_FALSE), NAMED(DAT_HA_TRUE), NAMED(DAT_HA_UNKNOWN), NAMED(DAT_HA_CONFLICTING)};

template <>
inline constexpr Constants kValues<DAT_MEM_TYPE>{
    NAMED(DAT_MEM_TYPE_VIRTUAL), NAMED(DAT_MEM_TYPE_LMR), NAMED(DAT_MEM_TYPE_SHARED_VIRTUAL)};

template <>
inline constexpr Constants kValues<DAT_VA_TYPE>{NAMED(DAT_VA_TYPE_VA), NAMED(DAT_VA_TYPE_ZB)};

template <>
inline constexpr Constants kValues<DAT_RMR_SCOPE>{NAMED(DAT_RMR_SCOPE_EP), NAMED(DAT_RMR_SCOPE_PZ),
                                                  NAMED(DAT_RMR_SCOPE_ANY)};

template <>
inline constexpr Constants kFlags<DAT_MEM_PRIV_FLAGS>{
    NAMED(DAT_MEM_PRIV_NONE_FLAG),         NAMED(DAT_MEM_PRIV_LOCAL_READ_FLAG),
    NAMED(DAT_MEM_PRIV_REMOTE_READ_FLAG),  NAMED(DAT_MEM_PRIV_LOCAL_WRITE_FLAG),
    NAMED(DAT_MEM_PRIV_REMOTE_WRITE_FLAG), NAMED(DAT_MEM_PRIV_ALL_FLAG),
    NAMED(DAT_IB_MEM_PRIV_REMOTE_ATOMIC)};

template <>
inline constexpr Constants kFlags<DAT_COMPLETION_FLAGS>{
    NAMED(DAT_COMPLETION_DEFAULT_FLAG),
    NAMED(DAT_COMPLETION_SUPPRESS_FLAG),
    NAMED(DAT_COMPLETION_SOLICITED_WAIT_FLAG),
    NAMED(DAT_COMPLETION_UNSIGNALLED_FLAG),
    NAMED(DAT_COMPLETION_BARRIER_FENCE_FLAG),
    NAMED(DAT_COMPLETION_EVD_THRESHOLD_FLAG),
    NAMED(DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG)};

template <>
inline constexpr Constants kValues<DAT_DTO_COMPLETION_STATUS>{NAMED(DAT_DTO_SUCCESS),
                                                              NAMED(DAT_DTO_ERR_FLUSHED),
                                                              NAMED(DAT_DTO_ERR_LOCAL_LENGTH),
                                                              NAMED(DAT_DTO_ERR_LOCAL_EP),
                                                              NAMED(DAT_DTO_ERR_LOCAL_PROTECTION),
                                                              NAMED(DAT_DTO_ERR_BAD_RESPONSE),
                                                              NAMED(DAT_DTO_ERR_REMOTE_ACCESS),
                                                              NAMED(DAT_DTO_ERR_REMOTE_RESPONDER),
                                                              NAMED(DAT_DTO_ERR_TRANSPORT),
                                                              NAMED(DAT_DTO_ERR_RECEIVER_NOT_READY),
                                                              NAMED(DAT_DTO_ERR_PARTIAL_PACKET),
                                                              NAMED(DAT_RMR_OPERATION_FAILED),
                                                              NAMED(DAT_DTO_ERR_LOCAL_MM_ERROR)};

template <>
inline constexpr Constants kFlags<DAT_QOS>{
    NAMED(DAT_QOS_BEST_EFFORT), NAMED(DAT_QOS_HIGH_THROUGHPUT), NAMED(DAT_QOS_LOW_LATENCY),
    NAMED(DAT_QOS_ECONOMY), NAMED(DAT_QOS_PREMIUM)};

template <>
inline constexpr Constants kFlags<DAT_CONNECT_FLAGS>{NAMED(DAT_CONNECT_DEFAULT_FLAG),
                                                     NAMED(DAT_CONNECT_MULTIPATH_FLAG),
                                                     NAMED(DAT_CONNECT_MULTIPATH_REQUIRED_FLAG)};

template <>
inline constexpr Constants kValues<DAT_PSP_FLAGS>{NAMED(DAT_PSP_CONSUMER_FLAG),
                                                  NAMED(DAT_PSP_PROVIDER_FLAG)};

template <>
inline constexpr Constants kValues<DAT_SERVICE_TYPE>{
    NAMED(DAT_SERVICE_TYPE_RC), NAMED(DAT_IB_SERVICE_TYPE_UD), NAMED(DAPPLE_SERVICE_TYPE_TAGGED)};

template <>
inline constexpr Constants kValues<DAT_EP_STATE>{NAMED(DAT_EP_STATE_UNCONNECTED),
                                                 NAMED(DAT_EP_STATE_UNCONFIGURED_UNCONNECTED),
                                                 NAMED(DAT_EP_STATE_RESERVED),
                                                 NAMED(DAT_EP_STATE_UNCONFIGURED_RESERVED),
                                                 NAMED(DAT_EP_STATE_PASSIVE_CONNECTION_PENDING),
                                                 NAMED(DAT_EP_STATE_UNCONFIGURED_PASSIVE),
                                                 NAMED(DAT_EP_STATE_ACTIVE_CONNECTION_PENDING),
                                                 NAMED(DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING),
                                                 NAMED(DAT_EP_STATE_UNCONFIGURED_TENTATIVE),
                                                 NAMED(DAT_EP_STATE_CONNECTED),
                                                 NAMED(DAT_EP_STATE_DISCONNECT_PENDING),
                                                 NAMED(DAT_EP_STATE_DISCONNECTED),
                                                 NAMED(DAT_EP_STATE_COMPLETION_PENDING),
                                                 NAMED(DAT_EP_STATE_CONNECTED_SINGLE_PATH),
                                                 NAMED(DAT_EP_STATE_CONNECTED_MULTI_PATH)};

template <>
inline constexpr Constants kValues<DAT_SRQ_STATE>{
    NAMED(DAT_SRQ_STATE_ERROR), NAMED(DAT_SRQ_STATE_OPERATIONAL), NAMED(DAT_SRQ_STATE_SHUTDOWN)};

template <>
inline constexpr Constants kValues<DAT_EVENT_NUMBER>{
    NAMED(DAT_DTO_COMPLETION_EVENT),
    NAMED(DAT_RMR_BIND_COMPLETION_EVENT),
    NAMED(DAT_CONNECTION_REQUEST_EVENT),
    NAMED(DAT_CONNECTION_EVENT_ESTABLISHED),
    NAMED(DAT_CONNECTION_EVENT_PEER_REJECTED),
    NAMED(DAT_CONNECTION_EVENT_NON_PEER_REJECTED),
    NAMED(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR),
    NAMED(DAT_CONNECTION_EVENT_DISCONNECTED),
    NAMED(DAT_CONNECTION_EVENT_BROKEN),
    NAMED(DAT_CONNECTION_EVENT_TIMED_OUT),
    NAMED(DAT_CONNECTION_EVENT_UNREACHABLE),
    NAMED(DAT_ASYNC_ERROR_EVD_OVERFLOW),
    NAMED(DAT_ASYNC_ERROR_IA_CATASTROPHIC),
    NAMED(DAT_ASYNC_ERROR_EP_BROKEN),
    NAMED(DAT_ASYNC_ERROR_TIMED_OUT),
    NAMED(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR),
    NAMED(DAT_HA_DOWN_TO_1),
    NAMED(DAT_HA_UP_TO_MULTI_PATH),
    NAMED(DAT_SOFTWARE_EVENT),
    NAMED(DAT_EXTENSION_EVENT),
    NAMED(DAT_IB_DTO_EVENT),
    NAMED(DAT_IB_UD_CONNECTION_REQUEST_EVENT),
    NAMED(DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED),
    NAMED(DAT_IB_UD_CONNECTION_REJECT_EVENT),
    NAMED(DAT_IB_UD_CONNECTION_ERROR_EVENT),
    NAMED(DAT_IB_COLLECTIVE_EVENT),
    NAMED(DAPPLE_TAG_EVENT)};

template <>
inline constexpr Constants kValues<DAT_IB_EXT_TYPE>{
    NAMED(DAT_IB_FETCH_AND_ADD),     NAMED(DAT_IB_CMP_AND_SWAP),
    NAMED(DAT_IB_RDMA_WRITE_IMMED),  NAMED(DAT_IB_RDMA_WRITE_IMMED_DATA),
    NAMED(DAT_IB_RECV_IMMED_DATA),   NAMED(DAT_IB_UD_CONNECT_REQUEST),
    NAMED(DAT_IB_UD_REMOTE_AH),      NAMED(DAT_IB_UD_PASSIVE_REMOTE_AH),
    NAMED(DAT_IB_UD_SEND),           NAMED(DAT_IB_UD_RECV),
    NAMED(DAT_IB_UD_CONNECT_REJECT), NAMED(DAT_IB_UD_CONNECT_ERROR)};

template <>
inline constexpr Constants kFlags<DAT_EVD_FLAGS>{
    NAMED(DAT_EVD_SOFTWARE_FLAG),   NAMED(DAT_EVD_CR_FLAG),       NAMED(DAT_EVD_DTO_FLAG),
    NAMED(DAT_EVD_CONNECTION_FLAG), NAMED(DAT_EVD_RMR_BIND_FLAG), NAMED(DAT_EVD_ASYNC_FLAG),
    NAMED(DAT_EVD_DEFAULT_FLAG)};

template <>
inline constexpr Constants kFlags<DAT_EVD_STATE>{
    NAMED(DAT_EVD_STATE_ENABLED),         NAMED(DAT_EVD_STATE_DISABLED),
    NAMED(DAT_EVD_STATE_WAITABLE),        NAMED(DAT_EVD_STATE_UNWAITABLE),
    NAMED(DAT_EVD_STATE_CONFIG_NOTIFY),   NAMED(DAT_EVD_STATE_CONFIG_SOLICITED),
    NAMED(DAT_EVD_STATE_CONFIG_THRESHOLD)};

template <>
inline constexpr Constants kValues<DAT_PROXY_TYPE>{
    NAMED(DAT_PROXY_TYPE_NONE), NAMED(DAT_PROXY_TYPE_AGENT), NAMED(DAT_PROXY_TYPE_FD)};

#undef NAMED

}  // namespace dapple::hooks
