/*
 * The types and constants of DAT 2.0, one object after another. The calls are in <dat2/udat.h>.
 *
 * Each object has a parameter structure that its query call fills, and a mask with a bit for each
 * field that the caller wants.
 */
#ifndef _DAT_H_
#define _DAT_H_

#include <dat2/dat_error.h>
#include <dat2/dat_platform_specific.h>
#include <dat2/udat_config.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Basics ---- */

typedef enum dat_boolean { DAT_FALSE = 0, DAT_TRUE = 1 } DAT_BOOLEAN;

typedef char* DAT_NAME_PTR;
#define DAT_NAME_MAX_LENGTH 256 /* with the terminating null */

/* An attribute that has no field of its own. */
typedef struct dat_named_attr {
    const char* name;
    const char* value;
} DAT_NAMED_ATTR;

/* A value of the program's, which the provider gives back untouched. */
typedef union dat_context {
    DAT_PVOID as_ptr;
    DAT_UINT64 as_64;
    DAT_UVERYLONG as_index;
} DAT_CONTEXT;

typedef DAT_UINT32 DAT_TIMEOUT; /* microseconds */
#define DAT_TIMEOUT_INFINITE ((DAT_TIMEOUT)0xFFFFFFFF)

/* A count that the provider cannot supply. */
#define DAT_VALUE_UNKNOWN ((DAT_COUNT)(-2))

typedef enum dat_close_flags {
    DAT_CLOSE_ABRUPT_FLAG = 0,  /* discard whatever is in progress */
    DAT_CLOSE_GRACEFUL_FLAG = 1 /* an EP finishes its requests; an IA must be empty */
} DAT_CLOSE_FLAGS;
#define DAT_CLOSE_DEFAULT DAT_CLOSE_ABRUPT_FLAG

/* ---- Handles ---- */

typedef DAT_PVOID DAT_HANDLE;
#define DAT_HANDLE_NULL ((DAT_HANDLE)NULL)

typedef DAT_HANDLE DAT_IA_HANDLE;  /* interface adapter: owns all the others */
typedef DAT_HANDLE DAT_PZ_HANDLE;  /* protection zone */
typedef DAT_HANDLE DAT_LMR_HANDLE; /* local memory region */
typedef DAT_HANDLE DAT_RMR_HANDLE; /* remote memory region: a window on an LMR */
typedef DAT_HANDLE DAT_EVD_HANDLE; /* event dispatcher */
typedef DAT_HANDLE DAT_CNO_HANDLE; /* consumer notification object: one wait for many EVDs */
typedef DAT_HANDLE DAT_EP_HANDLE;  /* endpoint */
typedef DAT_HANDLE DAT_SRQ_HANDLE; /* shared receive queue */
typedef DAT_HANDLE DAT_PSP_HANDLE; /* public service point: listens for any number of peers */
typedef DAT_HANDLE DAT_RSP_HANDLE; /* reserved service point: listens for one */
typedef DAT_HANDLE DAT_CSP_HANDLE; /* common service point: listens on a socket address */
typedef DAT_HANDLE DAT_CR_HANDLE;  /* connection request */

typedef union dat_sp_handle {
    DAT_RSP_HANDLE rsp_handle;
    DAT_PSP_HANDLE psp_handle;
    DAT_CSP_HANDLE csp_handle;
} DAT_SP_HANDLE;

typedef enum dat_handle_type {
    DAT_HANDLE_TYPE_CR,
    DAT_HANDLE_TYPE_EP,
    DAT_HANDLE_TYPE_EVD,
    DAT_HANDLE_TYPE_IA,
    DAT_HANDLE_TYPE_LMR,
    DAT_HANDLE_TYPE_PSP,
    DAT_HANDLE_TYPE_PZ,
    DAT_HANDLE_TYPE_RMR,
    DAT_HANDLE_TYPE_RSP,
    DAT_HANDLE_TYPE_CNO,
    DAT_HANDLE_TYPE_SRQ,
    DAT_HANDLE_TYPE_CSP,
    DAT_HANDLE_TYPE_EXTENSION_BASE
} DAT_HANDLE_TYPE;

/* ---- Protection zones: an endpoint reaches only the memory of its own zone ---- */

typedef struct dat_pz_param {
    DAT_IA_HANDLE ia_handle;
} DAT_PZ_PARAM;

typedef enum dat_pz_param_mask {
    DAT_PZ_FIELD_IA_HANDLE = 1 << 0,
    DAT_PZ_FIELD_ALL = (1 << 1) - 1
} DAT_PZ_PARAM_MASK;

/* ---- Memory ---- */

typedef DAT_UINT64 DAT_VADDR;
typedef DAT_UINT64 DAT_VLEN;
typedef DAT_UINT32 DAT_SEG_LENGTH;
typedef DAT_UINT32 DAT_LMR_CONTEXT; /* a local key, in host byte order */
typedef DAT_UINT32 DAT_RMR_CONTEXT; /* a remote key, in host byte order */

/* A segment of this process's registered memory. */
typedef struct dat_lmr_triplet {
    DAT_VADDR virtual_address;
    DAT_SEG_LENGTH segment_length;
    DAT_LMR_CONTEXT lmr_context;
} DAT_LMR_TRIPLET;

/* A segment that is open to RDMA. */
typedef struct dat_rmr_triplet {
    DAT_VADDR virtual_address;
    DAT_SEG_LENGTH segment_length;
    DAT_RMR_CONTEXT rmr_context;
} DAT_RMR_TRIPLET;

typedef enum dat_mem_priv_flags {
    DAT_MEM_PRIV_NONE_FLAG = 0,
    DAT_MEM_PRIV_LOCAL_READ_FLAG = 1 << 0,
    DAT_MEM_PRIV_REMOTE_READ_FLAG = 1 << 1,
    DAT_MEM_PRIV_LOCAL_WRITE_FLAG = 1 << 4,
    DAT_MEM_PRIV_REMOTE_WRITE_FLAG = 1 << 5,
    DAT_MEM_PRIV_ALL_FLAG = 0x33, /* the four above */
    DAT_MEM_PRIV_EXTENSION_BASE = 1 << 6
} DAT_MEM_PRIV_FLAGS;
#define DAT_MEM_PRIV_READ_FLAG (DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_REMOTE_READ_FLAG)
#define DAT_MEM_PRIV_WRITE_FLAG (DAT_MEM_PRIV_LOCAL_WRITE_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG)

/* How a triplet addresses a region. */
typedef enum dat_va_type {
    DAT_VA_TYPE_VA = 0, /* by virtual address */
    DAT_VA_TYPE_ZB = 1  /* by offset from its start */
} DAT_VA_TYPE;

/* Selects the member of DAT_REGION_DESCRIPTION. */
typedef enum dat_mem_type {
    DAT_MEM_TYPE_VIRTUAL = 0,
    DAT_MEM_TYPE_LMR = 1,
    DAT_MEM_TYPE_SHARED_VIRTUAL = 2
} DAT_MEM_TYPE;

/* The name by which several processes identify one piece of shared memory. */
#define DAT_LMR_COOKIE_SIZE 40
typedef char (*DAT_LMR_COOKIE)[DAT_LMR_COOKIE_SIZE];

typedef struct dat_shared_memory {
    DAT_PVOID virtual_address;
    DAT_LMR_COOKIE shared_memory_id;
} DAT_SHARED_MEMORY;

typedef union dat_region_description {
    DAT_PVOID for_va;
    DAT_LMR_HANDLE for_lmr_handle; /* the memory of an existing LMR */
    DAT_SHARED_MEMORY for_shared_memory;
} DAT_REGION_DESCRIPTION;

typedef struct dat_lmr_param {
    DAT_IA_HANDLE ia_handle;
    DAT_MEM_TYPE mem_type;
    DAT_REGION_DESCRIPTION region_desc;
    DAT_VLEN length;
    DAT_PZ_HANDLE pz_handle;
    DAT_MEM_PRIV_FLAGS mem_priv;
    DAT_VA_TYPE va_type;
    DAT_LMR_CONTEXT lmr_context;
    DAT_RMR_CONTEXT rmr_context;
    DAT_VLEN registered_size; /* the registered range may exceed the one asked for */
    DAT_VADDR registered_address;
} DAT_LMR_PARAM;

typedef enum dat_lmr_param_mask {
    DAT_LMR_FIELD_IA_HANDLE = 1 << 0,
    DAT_LMR_FIELD_MEM_TYPE = 1 << 1,
    DAT_LMR_FIELD_REGION_DESC = 1 << 2,
    DAT_LMR_FIELD_LENGTH = 1 << 3,
    DAT_LMR_FIELD_PZ_HANDLE = 1 << 4,
    DAT_LMR_FIELD_MEM_PRIV = 1 << 5,
    DAT_LMR_FIELD_VA_TYPE = 1 << 6,
    DAT_LMR_FIELD_LMR_CONTEXT = 1 << 7,
    DAT_LMR_FIELD_RMR_CONTEXT = 1 << 8,
    DAT_LMR_FIELD_REGISTERED_SIZE = 1 << 9,
    DAT_LMR_FIELD_REGISTERED_ADDRESS = 1 << 10,
    DAT_LMR_FIELD_ALL = (1 << 11) - 1
} DAT_LMR_PARAM_MASK;

typedef DAT_CONTEXT DAT_RMR_COOKIE;

/* Through which endpoints a peer may use an RMR. */
typedef enum dat_rmr_scope {
    DAT_RMR_SCOPE_EP, /* the one that bound it */
    DAT_RMR_SCOPE_PZ, /* all in its zone */
    DAT_RMR_SCOPE_ANY /* as a provider attribute: both scopes are offered */
} DAT_RMR_SCOPE;

typedef struct dat_rmr_param {
    DAT_IA_HANDLE ia_handle;
    DAT_PZ_HANDLE pz_handle;
    DAT_LMR_TRIPLET lmr_triplet; /* the bound range */
    DAT_MEM_PRIV_FLAGS mem_priv;
    DAT_RMR_CONTEXT rmr_context;
    DAT_RMR_SCOPE rmr_scope;
    DAT_VA_TYPE va_type;
} DAT_RMR_PARAM;

typedef enum dat_rmr_param_mask {
    DAT_RMR_FIELD_IA_HANDLE = 1 << 0,
    DAT_RMR_FIELD_PZ_HANDLE = 1 << 1,
    DAT_RMR_FIELD_LMR_TRIPLET = 1 << 2,
    DAT_RMR_FIELD_MEM_PRIV = 1 << 3,
    DAT_RMR_FIELD_RMR_CONTEXT = 1 << 4,
    DAT_RMR_FIELD_RMR_SCOPE = 1 << 5,
    DAT_RMR_FIELD_VA_TYPE = 1 << 6,
    DAT_RMR_FIELD_ALL = (1 << 7) - 1
} DAT_RMR_PARAM_MASK;

/* ---- Data transfer operations (DTOs) ---- */

typedef DAT_CONTEXT DAT_DTO_COOKIE;

typedef enum dat_dtos {
    DAT_DTO_SEND,
    DAT_DTO_RDMA_WRITE,
    DAT_DTO_RDMA_READ,
    DAT_DTO_RECEIVE,
    DAT_DTO_RECEIVE_WITH_INVALIDATE,
    DAT_DTO_BIND_MW,
    DAT_DTO_LMR_FMR,
    DAT_DTO_LMR_INVALIDATE,
    DAT_DTO_EXTENSION_BASE
} DAT_DTOS;

typedef enum dat_completion_flags {
    DAT_COMPLETION_DEFAULT_FLAG = 0,
    DAT_COMPLETION_SUPPRESS_FLAG = 1 << 0,       /* no event on success */
    DAT_COMPLETION_SOLICITED_WAIT_FLAG = 1 << 1, /* the send wakes the receiver's waiter */
    DAT_COMPLETION_UNSIGNALLED_FLAG = 1 << 2,    /* the event wakes no waiter */
    DAT_COMPLETION_BARRIER_FENCE_FLAG = 1 << 3,  /* start once earlier RDMA reads have finished */
    DAT_COMPLETION_EVD_THRESHOLD_FLAG = 1 << 4,  /* for an EP: the wait's threshold decides */
    DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG = 1 << 5
} DAT_COMPLETION_FLAGS;

typedef enum dat_dto_completion_status {
    DAT_DTO_SUCCESS,
    DAT_DTO_ERR_FLUSHED,      /* the connection ended first */
    DAT_DTO_ERR_LOCAL_LENGTH, /* the message was longer than the receive */
    DAT_DTO_ERR_LOCAL_EP,
    DAT_DTO_ERR_LOCAL_PROTECTION, /* a bad local key, range or privilege */
    DAT_DTO_ERR_BAD_RESPONSE,
    DAT_DTO_ERR_REMOTE_ACCESS, /* a bad remote key, range or privilege */
    DAT_DTO_ERR_REMOTE_RESPONDER,
    DAT_DTO_ERR_TRANSPORT,
    DAT_DTO_ERR_RECEIVER_NOT_READY, /* the peer had no receive posted */
    DAT_DTO_ERR_PARTIAL_PACKET,
    DAT_RMR_OPERATION_FAILED,
    DAT_DTO_ERR_LOCAL_MM_ERROR
} DAT_DTO_COMPLETION_STATUS;

/* Older spellings. */
#define DAT_DTO_FAILURE DAT_DTO_ERR_FLUSHED
#define DAT_DTO_LENGTH_ERROR DAT_DTO_ERR_LOCAL_LENGTH

/* A bind completes as a DTO does. */
#define DAT_RMR_BIND_COMPLETION_STATUS DAT_DTO_COMPLETION_STATUS
#define DAT_RMR_BIND_SUCCESS DAT_DTO_SUCCESS
#define DAT_RMR_BIND_FAILURE DAT_DTO_ERR_FLUSHED

/* ---- Connections ---- */

typedef DAT_SOCK_ADDR* DAT_IA_ADDRESS_PTR;
typedef DAT_UINT64 DAT_CONN_QUAL; /* names a listener on an IA, as a port does on a host */
typedef DAT_UINT64 DAT_PORT_QUAL; /* names one end of a connection */

typedef enum dat_qos {
    DAT_QOS_BEST_EFFORT = 0,
    DAT_QOS_HIGH_THROUGHPUT = 1 << 0,
    DAT_QOS_LOW_LATENCY = 1 << 1,
    DAT_QOS_ECONOMY = 1 << 2,
    DAT_QOS_PREMIUM = 1 << 3
} DAT_QOS;

typedef enum dat_connect_flags {
    DAT_CONNECT_DEFAULT_FLAG = 0,
    DAT_CONNECT_MULTIPATH_FLAG = 1 << 0, /* use several paths if there are any */
    DAT_CONNECT_MULTIPATH_REQUIRED_FLAG = 1 << 1
} DAT_CONNECT_FLAGS;
#define DAT_CONNECT_MULTIPATH_REQUESTED_FLAG DAT_CONNECT_MULTIPATH_FLAG

/* Who supplies the endpoint for a request that arrives at a PSP. */
typedef enum dat_psp_flags { DAT_PSP_CONSUMER_FLAG = 0, DAT_PSP_PROVIDER_FLAG = 1 } DAT_PSP_FLAGS;

typedef struct dat_psp_param {
    DAT_IA_HANDLE ia_handle;
    DAT_CONN_QUAL conn_qual;
    DAT_EVD_HANDLE evd_handle;
    DAT_PSP_FLAGS psp_flags;
} DAT_PSP_PARAM;

typedef enum dat_psp_param_mask {
    DAT_PSP_FIELD_IA_HANDLE = 1 << 0,
    DAT_PSP_FIELD_CONN_QUAL = 1 << 1,
    DAT_PSP_FIELD_EVD_HANDLE = 1 << 2,
    DAT_PSP_FIELD_PSP_FLAGS = 1 << 3,
    DAT_PSP_FIELD_ALL = (1 << 4) - 1
} DAT_PSP_PARAM_MASK;

typedef struct dat_rsp_param {
    DAT_IA_HANDLE ia_handle;
    DAT_CONN_QUAL conn_qual;
    DAT_EVD_HANDLE evd_handle;
    DAT_EP_HANDLE ep_handle;
} DAT_RSP_PARAM;

typedef enum dat_rsp_param_mask {
    DAT_RSP_FIELD_IA_HANDLE = 1 << 0,
    DAT_RSP_FIELD_CONN_QUAL = 1 << 1,
    DAT_RSP_FIELD_EVD_HANDLE = 1 << 2,
    DAT_RSP_FIELD_EP_HANDLE = 1 << 3,
    DAT_RSP_FIELD_ALL = (1 << 4) - 1
} DAT_RSP_PARAM_MASK;

typedef struct dat_csp_param {
    DAT_IA_HANDLE ia_handle;
    DAT_COMM* comm;
    DAT_IA_ADDRESS_PTR address_ptr;
    DAT_EVD_HANDLE evd_handle;
} DAT_CSP_PARAM;

typedef enum dat_csp_param_mask {
    DAT_CSP_FIELD_IA_HANDLE = 1 << 0,
    DAT_CSP_FIELD_COMM = 1 << 1,
    DAT_CSP_FIELD_IA_ADDRESS = 1 << 2,
    DAT_CSP_FIELD_EVD_HANDLE = 1 << 3,
    DAT_CSP_FIELD_ALL = (1 << 4) - 1
} DAT_CSP_PARAM_MASK;

/* The pointers last until the request is accepted, rejected or handed off. */
typedef struct dat_cr_param {
    DAT_IA_ADDRESS_PTR remote_ia_address_ptr;
    DAT_PORT_QUAL remote_port_qual;
    DAT_COUNT private_data_size;
    DAT_PVOID private_data;
    DAT_EP_HANDLE local_ep_handle; /* null unless the service point supplies one */
} DAT_CR_PARAM;

typedef enum dat_cr_param_mask {
    DAT_CR_FIELD_REMOTE_IA_ADDRESS_PTR = 1 << 0,
    DAT_CR_FIELD_REMOTE_PORT_QUAL = 1 << 1,
    DAT_CR_FIELD_PRIVATE_DATA_SIZE = 1 << 2,
    DAT_CR_FIELD_PRIVATE_DATA = 1 << 3,
    DAT_CR_FIELD_LOCAL_EP_HANDLE = 1 << 4,
    DAT_CR_FIELD_ALL = (1 << 5) - 1
} DAT_CR_PARAM_MASK;

/* ---- Endpoints ---- */

/* Extensions have further values, which in C++ only an enumeration with a fixed type can hold. */
#if defined(__cplusplus) && __cplusplus >= 201103L
typedef enum dat_service_type : unsigned {
#else
typedef enum dat_service_type {
#endif
    DAT_SERVICE_TYPE_RC, /* reliable and connected */
    DAT_SERVICE_TYPE_EXTENSION_BASE
} DAT_SERVICE_TYPE;

/* An UNCONFIGURED state is the one before it, for an endpoint that still lacks a PZ or an EVD. */
typedef enum dat_ep_state {
    DAT_EP_STATE_UNCONNECTED,
    DAT_EP_STATE_UNCONFIGURED_UNCONNECTED,
    DAT_EP_STATE_RESERVED, /* held by an RSP */
    DAT_EP_STATE_UNCONFIGURED_RESERVED,
    DAT_EP_STATE_PASSIVE_CONNECTION_PENDING,
    DAT_EP_STATE_UNCONFIGURED_PASSIVE,
    DAT_EP_STATE_ACTIVE_CONNECTION_PENDING,
    DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING, /* made by the provider for a request */
    DAT_EP_STATE_UNCONFIGURED_TENTATIVE,
    DAT_EP_STATE_CONNECTED,
    DAT_EP_STATE_DISCONNECT_PENDING,
    DAT_EP_STATE_DISCONNECTED,
    DAT_EP_STATE_COMPLETION_PENDING, /* accepted, and not yet established */
    DAT_EP_STATE_CONNECTED_SINGLE_PATH,
    DAT_EP_STATE_CONNECTED_MULTI_PATH
} DAT_EP_STATE;
#define DAT_EP_STATE_ERROR DAT_EP_STATE_DISCONNECTED

/* A request is any posted operation other than a receive. An iov limit counts segments. */
typedef struct dat_ep_attr {
    DAT_SERVICE_TYPE service_type;
    DAT_SEG_LENGTH max_message_size;
    DAT_SEG_LENGTH max_rdma_size;
    DAT_QOS qos;
    DAT_COMPLETION_FLAGS recv_completion_flags;
    DAT_COMPLETION_FLAGS request_completion_flags;
    DAT_COUNT max_recv_dtos;
    DAT_COUNT max_request_dtos;
    DAT_COUNT max_recv_iov;
    DAT_COUNT max_request_iov;
    DAT_COUNT max_rdma_read_in;  /* the peer's reads in progress at once */
    DAT_COUNT max_rdma_read_out; /* this endpoint's */
    DAT_COUNT srq_soft_hw;       /* the soft high watermark: see dat_ep_set_watermark */
    DAT_COUNT max_rdma_read_iov;
    DAT_COUNT max_rdma_write_iov;
    DAT_COUNT ep_transport_specific_count;
    DAT_NAMED_ATTR* ep_transport_specific;
    DAT_COUNT ep_provider_specific_count;
    DAT_NAMED_ATTR* ep_provider_specific;
} DAT_EP_ATTR;

typedef struct dat_ep_param {
    DAT_IA_HANDLE ia_handle;
    DAT_EP_STATE ep_state;
    DAT_COMM comm;
    DAT_IA_ADDRESS_PTR local_ia_address_ptr;
    DAT_PORT_QUAL local_port_qual;
    DAT_IA_ADDRESS_PTR remote_ia_address_ptr;
    DAT_PORT_QUAL remote_port_qual;
    DAT_PZ_HANDLE pz_handle;
    DAT_EVD_HANDLE recv_evd_handle;
    DAT_EVD_HANDLE request_evd_handle;
    DAT_EVD_HANDLE connect_evd_handle;
    DAT_SRQ_HANDLE srq_handle;
    DAT_EP_ATTR ep_attr;
} DAT_EP_PARAM;

typedef DAT_UINT64 DAT_EP_PARAM_MASK;
#define DAT_EP_FIELD_IA_HANDLE (UINT64_C(1) << 0)
#define DAT_EP_FIELD_EP_STATE (UINT64_C(1) << 1)
#define DAT_EP_FIELD_COMM (UINT64_C(1) << 2)
#define DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR (UINT64_C(1) << 3)
#define DAT_EP_FIELD_LOCAL_PORT_QUAL (UINT64_C(1) << 4)
#define DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR (UINT64_C(1) << 5)
#define DAT_EP_FIELD_REMOTE_PORT_QUAL (UINT64_C(1) << 6)
#define DAT_EP_FIELD_PZ_HANDLE (UINT64_C(1) << 7)
#define DAT_EP_FIELD_RECV_EVD_HANDLE (UINT64_C(1) << 8)
#define DAT_EP_FIELD_REQUEST_EVD_HANDLE (UINT64_C(1) << 9)
#define DAT_EP_FIELD_CONNECT_EVD_HANDLE (UINT64_C(1) << 10)
#define DAT_EP_FIELD_SRQ_HANDLE (UINT64_C(1) << 11)
#define DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE (UINT64_C(1) << 12)
#define DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE (UINT64_C(1) << 13)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE (UINT64_C(1) << 14)
#define DAT_EP_FIELD_EP_ATTR_QOS (UINT64_C(1) << 15)
#define DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS (UINT64_C(1) << 16)
#define DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS (UINT64_C(1) << 17)
#define DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS (UINT64_C(1) << 18)
#define DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS (UINT64_C(1) << 19)
#define DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV (UINT64_C(1) << 20)
#define DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV (UINT64_C(1) << 21)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN (UINT64_C(1) << 22)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT (UINT64_C(1) << 23)
#define DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW (UINT64_C(1) << 24)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV (UINT64_C(1) << 25)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV (UINT64_C(1) << 26)
#define DAT_EP_FIELD_EP_ATTR_NUM_TRANSPORT_ATTR (UINT64_C(1) << 27)
#define DAT_EP_FIELD_EP_ATTR_TRANSPORT_SPECIFIC_ATTR (UINT64_C(1) << 28)
#define DAT_EP_FIELD_EP_ATTR_NUM_PROVIDER_ATTR (UINT64_C(1) << 29)
#define DAT_EP_FIELD_EP_ATTR_PROVIDER_SPECIFIC_ATTR (UINT64_C(1) << 30)
#define DAT_EP_FIELD_EP_ATTR_ALL ((UINT64_C(1) << 31) - (UINT64_C(1) << 12))
#define DAT_EP_FIELD_ALL ((UINT64_C(1) << 31) - 1)

/* ---- Shared receive queues ---- */

/* The default watermarks never fire. */
#define DAT_WATERMARK_INFINITE ((DAT_COUNT)(-1))
#define DAT_HW_DEFAULT DAT_WATERMARK_INFINITE
#define DAT_SRQ_LW_DEFAULT 0

typedef enum dat_srq_state {
    DAT_SRQ_STATE_ERROR,
    DAT_SRQ_STATE_OPERATIONAL,
    DAT_SRQ_STATE_SHUTDOWN
} DAT_SRQ_STATE;

typedef struct dat_srq_attr {
    DAT_COUNT max_recv_dtos;
    DAT_COUNT max_recv_iov;
    DAT_COUNT low_watermark;
} DAT_SRQ_ATTR;

typedef struct dat_srq_param {
    DAT_IA_HANDLE ia_handle;
    DAT_SRQ_STATE srq_state;
    DAT_PZ_HANDLE pz_handle;
    DAT_COUNT max_recv_dtos;
    DAT_COUNT max_recv_iov;
    DAT_COUNT low_watermark;
    DAT_COUNT available_dto_count;   /* receives that no endpoint has taken */
    DAT_COUNT outstanding_dto_count; /* receives whose completions are not yet dequeued */
} DAT_SRQ_PARAM;

typedef enum dat_srq_param_mask {
    DAT_SRQ_FIELD_IA_HANDLE = 1 << 0,
    DAT_SRQ_FIELD_SRQ_STATE = 1 << 1,
    DAT_SRQ_FIELD_PZ_HANDLE = 1 << 2,
    DAT_SRQ_FIELD_MAX_RECV_DTO = 1 << 3,
    DAT_SRQ_FIELD_MAX_RECV_IOV = 1 << 4,
    DAT_SRQ_FIELD_LOW_WATERMARK = 1 << 5,
    DAT_SRQ_FIELD_AVAILABLE_DTO_COUNT = 1 << 6,
    DAT_SRQ_FIELD_OUTSTANDING_DTO_COUNT = 1 << 7,
    DAT_SRQ_FIELD_ALL = (1 << 8) - 1
} DAT_SRQ_PARAM_MASK;

/* ---- Events ---- */

/* Each group names the member of DAT_EVENT_DATA that goes with it. */
typedef enum dat_event_number {
    /* dto_completion_event_data */
    DAT_DTO_COMPLETION_EVENT = 0x0001,

    /* rmr_completion_event_data */
    DAT_RMR_BIND_COMPLETION_EVENT = 0x1001,

    /* cr_arrival_event_data */
    DAT_CONNECTION_REQUEST_EVENT = 0x2001,

    /* connect_event_data */
    DAT_CONNECTION_EVENT_ESTABLISHED = 0x4001,
    DAT_CONNECTION_EVENT_PEER_REJECTED,           /* the peer called dat_cr_reject */
    DAT_CONNECTION_EVENT_NON_PEER_REJECTED,       /* any other refusal, such as no listener */
    DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR, /* the requester gave up before the accept */
    DAT_CONNECTION_EVENT_DISCONNECTED,
    DAT_CONNECTION_EVENT_BROKEN,
    DAT_CONNECTION_EVENT_TIMED_OUT,
    DAT_CONNECTION_EVENT_UNREACHABLE,

    /* asynch_error_event_data */
    DAT_ASYNC_ERROR_EVD_OVERFLOW = 0x8001,
    DAT_ASYNC_ERROR_IA_CATASTROPHIC,
    DAT_ASYNC_ERROR_EP_BROKEN,
    DAT_ASYNC_ERROR_TIMED_OUT,
    DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR,
    DAT_HA_DOWN_TO_1 = 0x8101, /* a multipath connection has one path left */
    DAT_HA_UP_TO_MULTI_PATH,

    /* software_event_data */
    DAT_SOFTWARE_EVENT = 0x10001,

    /* These also use DAT_EVENT's event_extension_data. */
    DAT_EXTENSION_EVENT = 0x20000,
    DAT_IB_EXTENSION_RANGE_BASE = 0x40000,
    DAT_IW_EXTENSION_RANGE_BASE = 0x80000
} DAT_EVENT_NUMBER;

typedef struct dat_dto_completion_event_data {
    DAT_EP_HANDLE ep_handle;
    DAT_DTO_COOKIE user_cookie;
    DAT_DTO_COMPLETION_STATUS status;
    DAT_SEG_LENGTH transfered_length; /* bytes; the spelling is the standard's */
    DAT_DTOS operation;
    DAT_RMR_CONTEXT rmr_context; /* the key that a DAT_DTO_RECEIVE_WITH_INVALIDATE revoked */
} DAT_DTO_COMPLETION_EVENT_DATA;

typedef struct dat_rmr_bind_completion_event_data {
    DAT_RMR_HANDLE rmr_handle;
    DAT_RMR_COOKIE user_cookie;
    DAT_DTO_COMPLETION_STATUS status;
} DAT_RMR_BIND_COMPLETION_EVENT_DATA;

typedef struct dat_cr_arrival_event_data {
    DAT_SP_HANDLE sp_handle;
    DAT_IA_ADDRESS_PTR local_ia_address_ptr;
    DAT_CONN_QUAL conn_qual;
    DAT_CR_HANDLE cr_handle;
    DAT_BOOLEAN truncate_flag; /* the private data was cut short */
} DAT_CR_ARRIVAL_EVENT_DATA;

typedef struct dat_connection_event_data {
    DAT_EP_HANDLE ep_handle;
    DAT_COUNT private_data_size;
    DAT_PVOID private_data; /* from the peer's accept or reject; the provider owns it */
} DAT_CONNECTION_EVENT_DATA;

typedef struct dat_asynch_error_event_data {
    DAT_HANDLE dat_handle;
    DAT_COUNT reason; /* from the enumeration below that fits the handle's type */
} DAT_ASYNCH_ERROR_EVENT_DATA;

typedef enum ia_async_error_reason {
    DAT_IA_CATASTROPHIC_ERROR,
    DAT_IA_OTHER_ERROR
} DAT_IA_ASYNC_ERROR_REASON;

typedef enum evd_async_error_reason {
    DAT_EVD_OVERFLOW_ERROR,
    DAT_EVD_OTHER_ERROR
} DAT_EVD_ASYNC_ERROR_REASON;

typedef enum ep_async_error_reason {
    DAT_EP_TRANSFER_TO_ERROR,
    DAT_EP_OTHER_ERROR,
    DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT
} DAT_EP_ASYNC_ERROR_REASON;

typedef enum srq_async_error_reason {
    DAT_SRQ_TRANSFER_TO_ERROR,
    DAT_SRQ_OTHER_ERROR,
    DAT_SRQ_LOW_WATERMARK_EVENT
} DAT_SRQ_ASYNC_ERROR_REASON;

typedef enum pz_async_error_reason { DAT_PZ_OTHER_ERROR } DAT_PZ_ASYNC_ERROR_REASON;
typedef enum lmr_async_error_reason { DAT_LMR_OTHER_ERROR } DAT_LMR_ASYNC_ERROR_REASON;
typedef enum rmr_async_error_reason { DAT_RMR_OTHER_ERROR } DAT_RMR_ASYNC_ERROR_REASON;

typedef struct dat_software_event_data {
    DAT_PVOID pointer;
} DAT_SOFTWARE_EVENT_DATA;

typedef union dat_event_data {
    DAT_DTO_COMPLETION_EVENT_DATA dto_completion_event_data;
    DAT_RMR_BIND_COMPLETION_EVENT_DATA rmr_completion_event_data;
    DAT_CR_ARRIVAL_EVENT_DATA cr_arrival_event_data;
    DAT_CONNECTION_EVENT_DATA connect_event_data;
    DAT_ASYNCH_ERROR_EVENT_DATA asynch_error_event_data;
    DAT_SOFTWARE_EVENT_DATA software_event_data;
} DAT_EVENT_DATA;

typedef struct dat_event {
    DAT_EVENT_NUMBER event_number;
    DAT_EVD_HANDLE evd_handle;
    DAT_EVENT_DATA event_data;
    DAT_UINT64 event_extension_data[8]; /* such as a DAT_IB_EXTENSION_EVENT_DATA */
} DAT_EVENT;

/* ---- Event dispatchers ---- */

/* The streams of events that an EVD takes. */
typedef enum dat_evd_flags {
    DAT_EVD_SOFTWARE_FLAG = 1 << 0,
    DAT_EVD_CR_FLAG = 1 << 4,
    DAT_EVD_DTO_FLAG = 1 << 5,
    DAT_EVD_CONNECTION_FLAG = 1 << 6,
    DAT_EVD_RMR_BIND_FLAG = 1 << 7,
    DAT_EVD_ASYNC_FLAG = 1 << 8,
    DAT_EVD_DEFAULT_FLAG = 0x1F0, /* all but software events */
    DAT_EVD_EXTENSION_BASE = 1 << 9
} DAT_EVD_FLAGS;

/* One of the first pair, or-ed with one of the second, and with a value of the CONFIG field. */
typedef enum dat_evd_state {
    DAT_EVD_STATE_ENABLED = 1 << 0,
    DAT_EVD_STATE_DISABLED = 1 << 1,
    DAT_EVD_STATE_WAITABLE = 1 << 2,
    DAT_EVD_STATE_UNWAITABLE = 1 << 3,
    DAT_EVD_STATE_CONFIG_NOTIFY = 1 << 4,
    DAT_EVD_STATE_CONFIG_SOLICITED = 2 << 4,
    DAT_EVD_STATE_CONFIG_THRESHOLD = 3 << 4
} DAT_EVD_STATE;

typedef struct dat_evd_param {
    DAT_IA_HANDLE ia_handle;
    DAT_COUNT evd_qlen;
    DAT_EVD_STATE evd_state;
    DAT_CNO_HANDLE cno_handle;
    DAT_EVD_FLAGS evd_flags;
} DAT_EVD_PARAM;

typedef enum dat_evd_param_mask {
    DAT_EVD_FIELD_IA_HANDLE = 1 << 0,
    DAT_EVD_FIELD_EVD_QLEN = 1 << 1,
    DAT_EVD_FIELD_EVD_STATE = 1 << 2,
    DAT_EVD_FIELD_CNO = 1 << 3,
    DAT_EVD_FIELD_EVD_FLAGS = 1 << 4,
    DAT_EVD_FIELD_ALL = (1 << 5) - 1
} DAT_EVD_PARAM_MASK;

/* In place of an IA's async EVD: one exists already, or it exists beyond this process's reach. */
#define DAT_EVD_ASYNC_EXISTS ((DAT_EVD_HANDLE)1)
#define DAT_EVD_OUT_OF_SCOPE ((DAT_EVD_HANDLE)2)

/* ---- Consumer notification objects ---- */

/* Called when `evd` triggers the CNO. */
typedef void (*DAT_AGENT_FUNC)(DAT_PVOID instance_data, DAT_EVD_HANDLE evd);

typedef struct dat_os_wait_proxy_agent {
    DAT_PVOID instance_data;
    DAT_AGENT_FUNC proxy_agent_func;
} DAT_OS_WAIT_PROXY_AGENT;

#ifdef __cplusplus
#define DAT_OS_WAIT_PROXY_AGENT_NULL (DAT_OS_WAIT_PROXY_AGENT())
#else
#define DAT_OS_WAIT_PROXY_AGENT_NULL ((DAT_OS_WAIT_PROXY_AGENT){NULL, NULL})
#endif

/* Selects the member of DAT_CNO_PARAM's proxy. */
typedef enum dat_proxy_type {
    DAT_PROXY_TYPE_NONE,
    DAT_PROXY_TYPE_AGENT,
    DAT_PROXY_TYPE_FD
} DAT_PROXY_TYPE;

typedef struct dat_cno_param {
    DAT_IA_HANDLE ia_handle;
    DAT_PROXY_TYPE proxy_type;
    union {
        DAT_OS_WAIT_PROXY_AGENT agent;
        DAT_FD fd;
        DAT_PVOID none;
    } proxy;
} DAT_CNO_PARAM;

/* Unlike the other masks, the ABI makes these plain numbers: ALL is not a union of the rest. */
typedef enum dat_cno_param_mask {
    DAT_CNO_FIELD_IA_HANDLE = 1,
    DAT_CNO_FIELD_PROXY_TYPE = 2,
    DAT_CNO_FIELD_PROXY = 3,
    DAT_CNO_FIELD_ALL = 4
} DAT_CNO_PARAM_MASK;

/* ---- Extensions ---- */

typedef enum dat_extension {
    DAT_EXTENSION_NONE,
    DAT_EXTENSION_IB, /* <dat2/dat_ib_extensions.h> */
    DAT_EXTENSION_IW
} DAT_EXTENSION;
#define DAT_IB_EXTENSION 1
#define DAT_IW_EXTENSION 2

/* An operation of dat_extension_op. Those that open or close an IA have ranges of their own. */
typedef int DAT_EXTENDED_OP;
#define DAT_OPEN_EXTENSION_BASE 0x1000
#define DAT_CLOSE_EXTENSION_BASE 0x2000

/* ---- Interface adapters ---- */

/* An entry of the registry. */
typedef struct dat_provider_info {
    char ia_name[DAT_NAME_MAX_LENGTH];
    DAT_UINT32 dapl_version_major;
    DAT_UINT32 dapl_version_minor;
    DAT_BOOLEAN is_thread_safe;
} DAT_PROVIDER_INFO;

/* The identity and limits of a device. The provider owns what the pointers lead to. */
typedef struct dat_ia_attr {
    char adapter_name[DAT_NAME_MAX_LENGTH];
    char vendor_name[DAT_NAME_MAX_LENGTH];
    DAT_UINT32 hardware_version_major;
    DAT_UINT32 hardware_version_minor;
    DAT_UINT32 firmware_version_major;
    DAT_UINT32 firmware_version_minor;
    DAT_IA_ADDRESS_PTR ia_address_ptr; /* what a peer passes to dat_ep_connect */
    DAT_COUNT max_eps;
    DAT_COUNT max_dto_per_ep;
    DAT_COUNT max_rdma_read_per_ep_in;
    DAT_COUNT max_rdma_read_per_ep_out;
    DAT_COUNT max_evds;
    DAT_COUNT max_evd_qlen;
    DAT_COUNT max_iov_segments_per_dto;
    DAT_COUNT max_lmrs;
    DAT_SEG_LENGTH max_lmr_block_size;
    DAT_VADDR max_lmr_virtual_address;
    DAT_COUNT max_pzs;
    DAT_SEG_LENGTH max_message_size;
    DAT_SEG_LENGTH max_rdma_size;
    DAT_COUNT max_rmrs;
    DAT_VADDR max_rmr_target_address;
    DAT_COUNT max_srqs;
    DAT_COUNT max_ep_per_srq;
    DAT_COUNT max_recv_per_srq;
    DAT_COUNT max_iov_segments_per_rdma_read;
    DAT_COUNT max_iov_segments_per_rdma_write;
    DAT_COUNT max_rdma_read_in; /* over all endpoints */
    DAT_COUNT max_rdma_read_out;
    DAT_BOOLEAN max_rdma_read_per_ep_in_guaranteed; /* every endpoint can have its maximum */
    DAT_BOOLEAN max_rdma_read_per_ep_out_guaranteed;
    DAT_BOOLEAN zb_supported; /* DAT_VA_TYPE_ZB */
    DAT_EXTENSION extension_supported;
    DAT_COUNT extension_version;
    DAT_COUNT num_transport_attr;
    DAT_NAMED_ATTR* transport_attr;
    DAT_COUNT num_vendor_attr;
    DAT_NAMED_ATTR* vendor_attr;
} DAT_IA_ATTR;

typedef DAT_UINT64 DAT_IA_ATTR_MASK;
#define DAT_IA_FIELD_NONE UINT64_C(0)
#define DAT_IA_FIELD_IA_ADAPTER_NAME (UINT64_C(1) << 0)
#define DAT_IA_FIELD_IA_VENDOR_NAME (UINT64_C(1) << 1)
#define DAT_IA_FIELD_IA_HARDWARE_MAJOR_VERSION (UINT64_C(1) << 2)
#define DAT_IA_FIELD_IA_HARDWARE_MINOR_VERSION (UINT64_C(1) << 3)
#define DAT_IA_FIELD_IA_FIRMWARE_MAJOR_VERSION (UINT64_C(1) << 4)
#define DAT_IA_FIELD_IA_FIRMWARE_MINOR_VERSION (UINT64_C(1) << 5)
#define DAT_IA_FIELD_IA_ADDRESS_PTR (UINT64_C(1) << 6)
#define DAT_IA_FIELD_IA_MAX_EPS (UINT64_C(1) << 7)
#define DAT_IA_FIELD_IA_MAX_DTO_PER_EP (UINT64_C(1) << 8)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_IN (UINT64_C(1) << 9)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_OUT (UINT64_C(1) << 10)
#define DAT_IA_FIELD_IA_MAX_EVDS (UINT64_C(1) << 11)
#define DAT_IA_FIELD_IA_MAX_EVD_QLEN (UINT64_C(1) << 12)
#define DAT_IA_FIELD_IA_MAX_IOV_SEGMENTS_PER_DTO (UINT64_C(1) << 13)
#define DAT_IA_FIELD_IA_MAX_LMRS (UINT64_C(1) << 14)
#define DAT_IA_FIELD_IA_MAX_LMR_BLOCK_SIZE (UINT64_C(1) << 15)
#define DAT_IA_FIELD_IA_MAX_LMR_VIRTUAL_ADDRESS (UINT64_C(1) << 16)
#define DAT_IA_FIELD_IA_MAX_PZS (UINT64_C(1) << 17)
#define DAT_IA_FIELD_IA_MAX_MESSAGE_SIZE (UINT64_C(1) << 18)
#define DAT_IA_FIELD_IA_MAX_RDMA_SIZE (UINT64_C(1) << 19)
#define DAT_IA_FIELD_IA_MAX_RMRS (UINT64_C(1) << 20)
#define DAT_IA_FIELD_IA_MAX_RMR_TARGET_ADDRESS (UINT64_C(1) << 21)
#define DAT_IA_FIELD_IA_MAX_SRQS (UINT64_C(1) << 22)
#define DAT_IA_FIELD_IA_MAX_EP_PER_SRQ (UINT64_C(1) << 23)
#define DAT_IA_FIELD_IA_MAX_RECV_PER_SRQ (UINT64_C(1) << 24)
#define DAT_IA_FIELD_IA_MAX_IOV_SEGMENTS_PER_RDMA_READ (UINT64_C(1) << 25)
#define DAT_IA_FIELD_IA_MAX_IOV_SEGMENTS_PER_RDMA_WRITE (UINT64_C(1) << 26)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_IN (UINT64_C(1) << 27)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_OUT (UINT64_C(1) << 28)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_IN_GUARANTEED (UINT64_C(1) << 29)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_OUT_GUARANTEED (UINT64_C(1) << 30)
#define DAT_IA_FIELD_IA_ZB_SUPPORTED (UINT64_C(1) << 31)
#define DAT_IA_FIELD_IA_EXTENSION (UINT64_C(1) << 32)
#define DAT_IA_FIELD_IA_EXTENSION_VERSION (UINT64_C(1) << 33)
#define DAT_IA_FIELD_IA_NUM_TRANSPORT_ATTR (UINT64_C(1) << 34)
#define DAT_IA_FIELD_IA_TRANSPORT_ATTR (UINT64_C(1) << 35)
#define DAT_IA_FIELD_IA_NUM_VENDOR_ATTR (UINT64_C(1) << 36)
#define DAT_IA_FIELD_IA_VENDOR_ATTR (UINT64_C(1) << 37)
#define DAT_IA_FIELD_ALL ((UINT64_C(1) << 38) - 1)

/* Other spellings of fields and their bits, most from DAT 1.x. */
#define max_mtu_size max_message_size
#define max_rdma_read_per_ep max_rdma_read_per_ep_in
#define DAT_IA_ALL DAT_IA_FIELD_ALL
#define DAT_IA_FIELD_IA_EXTENSIONS_SUPPORTED DAT_IA_FIELD_IA_EXTENSION
#define DAT_IA_FIELD_IA_MAX_DTO_PER_OP DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_IN
#define DAT_IA_FIELD_IA_MAX_MTU_SIZE DAT_IA_FIELD_IA_MAX_MESSAGE_SIZE

/* ---- Providers ---- */

/* Who holds the array of triplets between a post and its completion. */
typedef enum dat_iov_ownership {
    DAT_IOV_CONSUMER,       /* the program may reuse it at once */
    DAT_IOV_PROVIDER_NOMOD, /* the provider, which only reads it */
    DAT_IOV_PROVIDER_MOD    /* the provider, which may change it */
} DAT_IOV_OWNERSHIP;

typedef enum dat_ep_creator_for_psp {
    DAT_PSP_CREATES_EP_NEVER,
    DAT_PSP_CREATES_EP_IFASKED, /* with DAT_PSP_PROVIDER_FLAG */
    DAT_PSP_CREATES_EP_ALWAYS
} DAT_EP_CREATOR_FOR_PSP;

typedef enum dat_pz_support { DAT_PZ_UNIQUE, DAT_PZ_SHAREABLE } DAT_PZ_SUPPORT;

/* How a highly available provider spreads load over paths: by connection, or within one. */
typedef DAT_UINT32 DAT_HA_LB;
#define DAT_HA_LB_NONE ((DAT_HA_LB)0)
#define DAT_HA_LB_INTERCOMM ((DAT_HA_LB)1)
#define DAT_HA_LB_INTRACOMM ((DAT_HA_LB)2)

/* What the library behind an IA can do. One member is const, so C++ must initialise a variable. */
typedef struct dat_provider_attr {
    char provider_name[DAT_NAME_MAX_LENGTH];
    DAT_UINT32 provider_version_major;
    DAT_UINT32 provider_version_minor;
    DAT_UINT32 dapl_version_major;
    DAT_UINT32 dapl_version_minor;
    DAT_MEM_TYPE lmr_mem_types_supported;
    DAT_IOV_OWNERSHIP iov_ownership_on_return;
    DAT_QOS dat_qos_supported;
    DAT_COMPLETION_FLAGS completion_flags_supported;
    DAT_BOOLEAN is_thread_safe;
    DAT_COUNT max_private_data_size;
    DAT_BOOLEAN supports_multipath;
    DAT_EP_CREATOR_FOR_PSP ep_creator;
    DAT_PZ_SUPPORT pz_support;
    DAT_UINT32 optimal_buffer_alignment;
    /* Whether two streams may share an EVD. Both indices follow the order of DAT_EVD_FLAGS. */
    const DAT_BOOLEAN evd_stream_merging_supported[6][6];
    DAT_BOOLEAN srq_supported;
    DAT_COUNT srq_watermarks_supported;
    DAT_BOOLEAN srq_ep_pz_difference_supported; /* an endpoint may use another zone's SRQ */
    DAT_COUNT srq_info_supported;               /* the counts in DAT_SRQ_PARAM */
    DAT_COUNT ep_recv_info_supported;           /* the counts of dat_ep_recv_query */
    DAT_BOOLEAN lmr_sync_req;                   /* the dat_lmr_sync calls are needed */
    DAT_BOOLEAN dto_async_return_guaranteed;
    DAT_BOOLEAN rdma_write_for_rdma_read_req;       /* a read's sink needs remote write access */
    DAT_BOOLEAN rdma_read_lmr_rmr_context_exposure; /* a read shows the peer its sink's key */
    DAT_RMR_SCOPE rmr_scope_supported;
    DAT_BOOLEAN is_signal_safe;
    DAT_BOOLEAN ha_supported;
    DAT_HA_LB ha_loadbalancing;
    DAT_COUNT num_provider_specific_attr;
    DAT_NAMED_ATTR* provider_specific_attr;
} DAT_PROVIDER_ATTR;

typedef DAT_UINT64 DAT_PROVIDER_ATTR_MASK;
#define DAT_PROVIDER_FIELD_NONE UINT64_C(0)
#define DAT_PROVIDER_FIELD_PROVIDER_NAME (UINT64_C(1) << 0)
#define DAT_PROVIDER_FIELD_PROVIDER_VERSION_MAJOR (UINT64_C(1) << 1)
#define DAT_PROVIDER_FIELD_PROVIDER_VERSION_MINOR (UINT64_C(1) << 2)
#define DAT_PROVIDER_FIELD_DAPL_VERSION_MAJOR (UINT64_C(1) << 3)
#define DAT_PROVIDER_FIELD_DAPL_VERSION_MINOR (UINT64_C(1) << 4)
#define DAT_PROVIDER_FIELD_LMR_MEM_TYPE_SUPPORTED (UINT64_C(1) << 5)
#define DAT_PROVIDER_FIELD_IOV_OWNERSHIP (UINT64_C(1) << 6)
#define DAT_PROVIDER_FIELD_DAT_QOS_SUPPORTED (UINT64_C(1) << 7)
#define DAT_PROVIDER_FIELD_COMPLETION_FLAGS_SUPPORTED (UINT64_C(1) << 8)
#define DAT_PROVIDER_FIELD_IS_THREAD_SAFE (UINT64_C(1) << 9)
#define DAT_PROVIDER_FIELD_MAX_PRIVATE_DATA_SIZE (UINT64_C(1) << 10)
#define DAT_PROVIDER_FIELD_SUPPORTS_MULTIPATH (UINT64_C(1) << 11)
#define DAT_PROVIDER_FIELD_EP_CREATOR (UINT64_C(1) << 12)
#define DAT_PROVIDER_FIELD_PZ_SUPPORT (UINT64_C(1) << 13)
#define DAT_PROVIDER_FIELD_OPTIMAL_BUFFER_ALIGNMENT (UINT64_C(1) << 14)
#define DAT_PROVIDER_FIELD_EVD_STREAM_MERGING_SUPPORTED (UINT64_C(1) << 15)
#define DAT_PROVIDER_FIELD_SRQ_SUPPORTED (UINT64_C(1) << 16)
#define DAT_PROVIDER_FIELD_SRQ_WATERMARKS_SUPPORTED (UINT64_C(1) << 17)
#define DAT_PROVIDER_FIELD_SRQ_EP_PZ_DIFFERENCE_SUPPORTED (UINT64_C(1) << 18)
#define DAT_PROVIDER_FIELD_SRQ_INFO_SUPPORTED (UINT64_C(1) << 19)
#define DAT_PROVIDER_FIELD_EP_RECV_INFO_SUPPORTED (UINT64_C(1) << 20)
#define DAT_PROVIDER_FIELD_LMR_SYNC_REQ (UINT64_C(1) << 21)
#define DAT_PROVIDER_FIELD_DTO_ASYNC_RETURN_GUARANTEED (UINT64_C(1) << 22)
#define DAT_PROVIDER_FIELD_RDMA_WRITE_FOR_RDMA_READ_REQ (UINT64_C(1) << 23)
#define DAT_PROVIDER_FIELD_RDMA_READ_LMR_RMR_CONTEXT_EXPOSURE (UINT64_C(1) << 24)
#define DAT_PROVIDER_FIELD_RMR_SCOPE_SUPPORTED (UINT64_C(1) << 25)
#define DAT_PROVIDER_FIELD_IS_SIGNAL_SAFE (UINT64_C(1) << 26)
#define DAT_PROVIDER_FIELD_HA_SUPPORTED (UINT64_C(1) << 27)
#define DAT_PROVIDER_FIELD_HA_LB (UINT64_C(1) << 28)
#define DAT_PROVIDER_FIELD_NUM_PROVIDER_SPECIFIC_ATTR (UINT64_C(1) << 29)
#define DAT_PROVIDER_FIELD_PROVIDER_SPECIFIC_ATTR (UINT64_C(1) << 30)
#define DAT_PROVIDER_FIELD_ALL ((UINT64_C(1) << 31) - 1)

#ifdef __cplusplus
}
#endif

#endif
