// Every entry of DAPPLE_CALLS, with the names of its parameters. Define these, then include it:
//
//   CALL(name, parameters...)
//   FORWARDED(name, subtype for a null handle, parameters...)  the registry only passes it on
//   EXTENSION(name, operation, parameters...)                  likewise, from dat_extension_op
//   TAGGED(name, parameters...)                                one of <dapple/tagged.h>
//
// The last three default to the first, and the first to nothing.

#ifndef CALL
#define CALL(...)
#endif
#ifndef FORWARDED
#define FORWARDED(name, if_bad, ...) CALL(name, __VA_ARGS__)
#endif
#ifndef EXTENSION
#define EXTENSION(name, operation, ...) CALL(name, __VA_ARGS__)
#endif
#ifndef TAGGED
#define TAGGED(...) CALL(__VA_ARGS__)
#endif

CALL(registry_list_providers, capacity, count, entries)
CALL(registry_providers_related, first_name, second_name, relationship)
CALL(ia_open, name, async_evd_qlen, async_evd, ia, version_major, version_minor, thread_safe)
CALL(ia_close, ia, flags)
FORWARDED(ia_query, DAT_INVALID_HANDLE_IA, ia, async_evd, ia_mask, ia_attr, provider_mask,
          provider_attr)

FORWARDED(set_consumer_context, DAT_INVALID_HANDLE1, handle, context)
FORWARDED(get_consumer_context, DAT_INVALID_HANDLE1, handle, context)
FORWARDED(get_handle_type, DAT_INVALID_HANDLE1, handle, type)

FORWARDED(pz_create, DAT_INVALID_HANDLE_IA, ia, pz)
FORWARDED(pz_query, DAT_INVALID_HANDLE_PZ, pz, mask, param)
FORWARDED(pz_free, DAT_INVALID_HANDLE_PZ, pz)

FORWARDED(lmr_create, DAT_INVALID_HANDLE_IA, ia, mem_type, region, length, pz, privileges, va_type,
          lmr, lmr_context, rmr_context, registered_size, registered_address)
FORWARDED(lmr_query, DAT_INVALID_HANDLE_LMR, lmr, mask, param)
FORWARDED(lmr_sync_rdma_read, DAT_INVALID_HANDLE_IA, ia, segments, num_segments)
FORWARDED(lmr_sync_rdma_write, DAT_INVALID_HANDLE_IA, ia, segments, num_segments)
FORWARDED(lmr_free, DAT_INVALID_HANDLE_LMR, lmr)

FORWARDED(rmr_create, DAT_INVALID_HANDLE_PZ, pz, rmr)
FORWARDED(rmr_create_for_ep, DAT_INVALID_HANDLE_PZ, pz, rmr)
FORWARDED(rmr_query, DAT_INVALID_HANDLE_RMR, rmr, mask, param)
FORWARDED(rmr_bind, DAT_INVALID_HANDLE_RMR, rmr, lmr, range, privileges, va_type, ep, cookie, flags,
          rmr_context)
FORWARDED(rmr_free, DAT_INVALID_HANDLE_RMR, rmr)

FORWARDED(evd_create, DAT_INVALID_HANDLE_IA, ia, min_qlen, cno, flags, evd)
FORWARDED(evd_query, DAT_INVALID_HANDLE1, evd, mask, param)
FORWARDED(evd_dequeue, DAT_INVALID_HANDLE1, evd, event)
FORWARDED(evd_wait, DAT_INVALID_HANDLE1, evd, timeout, threshold, event, nmore)
FORWARDED(evd_post_se, DAT_INVALID_HANDLE1, evd, event)
FORWARDED(evd_resize, DAT_INVALID_HANDLE1, evd, min_qlen)
FORWARDED(evd_set_unwaitable, DAT_INVALID_HANDLE1, evd)
FORWARDED(evd_clear_unwaitable, DAT_INVALID_HANDLE1, evd)
FORWARDED(evd_modify_cno, DAT_INVALID_HANDLE1, evd, cno)
FORWARDED(evd_enable, DAT_INVALID_HANDLE1, evd)
FORWARDED(evd_disable, DAT_INVALID_HANDLE1, evd)
FORWARDED(evd_free, DAT_INVALID_HANDLE1, evd)

FORWARDED(cno_create, DAT_INVALID_HANDLE_IA, ia, agent, cno)
FORWARDED(cno_fd_create, DAT_INVALID_HANDLE_IA, ia, fd, cno)
FORWARDED(cno_query, DAT_INVALID_HANDLE_CNO, cno, mask, param)
FORWARDED(cno_modify_agent, DAT_INVALID_HANDLE_CNO, cno, agent)
FORWARDED(cno_wait, DAT_INVALID_HANDLE_CNO, cno, timeout, evd)
FORWARDED(cno_trigger, DAT_INVALID_HANDLE_CNO, cno, evd)
FORWARDED(cno_free, DAT_INVALID_HANDLE_CNO, cno)

FORWARDED(ep_create, DAT_INVALID_HANDLE_IA, ia, pz, recv_evd, request_evd, connect_evd, attr, ep)
FORWARDED(ep_create_with_srq, DAT_INVALID_HANDLE_IA, ia, pz, recv_evd, request_evd, connect_evd,
          srq, attr, ep)
FORWARDED(ep_query, DAT_INVALID_HANDLE_EP, ep, mask, param)
FORWARDED(ep_modify, DAT_INVALID_HANDLE_EP, ep, mask, param)
FORWARDED(ep_get_status, DAT_INVALID_HANDLE_EP, ep, state, recv_idle, request_idle)
FORWARDED(ep_recv_query, DAT_INVALID_HANDLE_EP, ep, num_held, span)
FORWARDED(ep_set_watermark, DAT_INVALID_HANDLE_EP, ep, soft_high, hard_high)
FORWARDED(ep_free, DAT_INVALID_HANDLE_EP, ep)

FORWARDED(ep_connect, DAT_INVALID_HANDLE_EP, ep, address, conn_qual, timeout, private_data_size,
          private_data, qos, flags)
FORWARDED(ep_dup_connect, DAT_INVALID_HANDLE_EP, ep, connected_ep, timeout, private_data_size,
          private_data, qos)
FORWARDED(ep_common_connect, DAT_INVALID_HANDLE_EP, ep, address, timeout, private_data_size,
          private_data)
FORWARDED(ep_disconnect, DAT_INVALID_HANDLE_EP, ep, flags)
FORWARDED(ep_reset, DAT_INVALID_HANDLE_EP, ep)

FORWARDED(psp_create, DAT_INVALID_HANDLE_IA, ia, conn_qual, evd, flags, psp)
FORWARDED(psp_create_any, DAT_INVALID_HANDLE_IA, ia, conn_qual, evd, flags, psp)
FORWARDED(psp_query, DAT_INVALID_HANDLE_PSP, psp, mask, param)
FORWARDED(psp_free, DAT_INVALID_HANDLE_PSP, psp)
FORWARDED(rsp_create, DAT_INVALID_HANDLE_IA, ia, conn_qual, ep, evd, rsp)
FORWARDED(rsp_query, DAT_INVALID_HANDLE_RSP, rsp, mask, param)
FORWARDED(rsp_free, DAT_INVALID_HANDLE_RSP, rsp)
FORWARDED(csp_create, DAT_INVALID_HANDLE_IA, ia, comm, address, evd, csp)
FORWARDED(csp_query, DAT_INVALID_HANDLE_CSP, csp, mask, param)
FORWARDED(csp_free, DAT_INVALID_HANDLE_CSP, csp)

FORWARDED(cr_query, DAT_INVALID_HANDLE_CR, cr, mask, param)
FORWARDED(cr_accept, DAT_INVALID_HANDLE_CR, cr, ep, private_data_size, private_data)
FORWARDED(cr_reject, DAT_INVALID_HANDLE_CR, cr, private_data_size, private_data)
FORWARDED(cr_handoff, DAT_INVALID_HANDLE_CR, cr, conn_qual)

FORWARDED(ep_post_send, DAT_INVALID_HANDLE_EP, ep, num_segments, segments, cookie, flags)
FORWARDED(ep_post_send_with_invalidate, DAT_INVALID_HANDLE_EP, ep, num_segments, segments, cookie,
          flags, invalidate, rmr_context)
FORWARDED(ep_post_recv, DAT_INVALID_HANDLE_EP, ep, num_segments, segments, cookie, flags)
FORWARDED(ep_post_rdma_write, DAT_INVALID_HANDLE_EP, ep, num_segments, segments, cookie, remote,
          flags)
FORWARDED(ep_post_rdma_read, DAT_INVALID_HANDLE_EP, ep, num_segments, segments, cookie, remote,
          flags)
FORWARDED(ep_post_rdma_read_to_rmr, DAT_INVALID_HANDLE_EP, ep, local, cookie, remote, flags)

FORWARDED(srq_create, DAT_INVALID_HANDLE_IA, ia, pz, attr, srq)
FORWARDED(srq_query, DAT_INVALID_HANDLE_SRQ, srq, mask, param)
FORWARDED(srq_post_recv, DAT_INVALID_HANDLE_SRQ, srq, num_segments, segments, cookie)
FORWARDED(srq_resize, DAT_INVALID_HANDLE_SRQ, srq, max_recv_dtos)
FORWARDED(srq_set_lw, DAT_INVALID_HANDLE_SRQ, srq, low_watermark)
FORWARDED(srq_free, DAT_INVALID_HANDLE_SRQ, srq)

CALL(ib_open_query, name, ia, ia_mask, ia_attr, provider_mask, provider_attr)
CALL(ib_close_query, ia)
EXTENSION(ib_post_fetch_and_add, DAT_IB_FETCH_AND_ADD_OP, ep, addend, result, cookie, remote, flags)
EXTENSION(ib_post_cmp_and_swap, DAT_IB_CMP_AND_SWAP_OP, ep, expected, desired, result, cookie,
          remote, flags)
EXTENSION(ib_post_rdma_write_immed, DAT_IB_RDMA_WRITE_IMMED_OP, ep, num_segments, segments, cookie,
          remote, data, flags)
EXTENSION(ib_post_send_ud, DAT_IB_UD_SEND_OP, ep, num_segments, segments, ah, cookie, flags)
EXTENSION(ib_ud_cm_free, DAT_IB_UD_CM_FREE_OP, ep, context)
EXTENSION(ib_ud_ah_free, DAT_IB_UD_AH_FREE_OP, ep, ah)
EXTENSION(ib_query_counters, DAT_IB_QUERY_COUNTERS_OP, handle, counter, first_value, reset)
EXTENSION(ib_print_counters, DAT_IB_PRINT_COUNTERS_OP, handle, counter, reset)
EXTENSION(ib_start_counter, DAT_IB_START_COUNTERS_OP, handle, type)
EXTENSION(ib_stop_counter, DAT_IB_STOP_COUNTERS_OP, handle, type)
CALL(extension_op, handle, op, arguments)

TAGGED(tag_send, ep, num_segments, segments, cookie, tag, data, flags)
TAGGED(tag_inject, ep, buffer, length, tag, data)
TAGGED(tag_recv, source, num_segments, segments, cookie, tag, ignore)
TAGGED(tag_probe, source, tag, ignore, message)
TAGGED(tag_claim, source, tag, ignore, message)
TAGGED(tag_recv_claimed, source, num_segments, segments, cookie, claim)
TAGGED(tag_cancel, source, cookie)
TAGGED(tag_group_create, ia, pz, evd, max_recv_dtos, max_recv_iov, group)
TAGGED(tag_group_add, group, ep)
TAGGED(tag_group_free, group)

#undef CALL
#undef FORWARDED
#undef EXTENSION
#undef TAGGED
