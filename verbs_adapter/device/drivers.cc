// Each driver's habits, and where they come from. "providers/" is in rdma-core 65, and "hw/" and
// "sw/" are in drivers/infiniband of Linux 6.12. Only rxe and siw have been run; the rest was read.
//
// Some habits are met on every device, since that costs nothing. Their notes say "for all".
#include "verbs_adapter/device/drivers.h"

#include <algorithm>
#include <array>

namespace dapple::verbs {
namespace {

// A request is refused above 1,024 inline bytes (providers/mlx4/verbs.c, create_qp_ex). Its
// max_qp_wr already leaves out the entries that it keeps spare (hw/mlx4/main.c,
// mlx4_ib_query_device).
constexpr Driver kMlx4{.name = "mlx4"};

// Its max_qp_wr counts blocks of 64 bytes, and a request can take 16 of them
// (providers/mlx5/verbs.c, mlx5_calc_sq_size): kMostSendEntries, for all.
// An SR-IOV function requires a global route header (hw/mlx5/main.c, get_core_cap_flags), which the
// port's flags tell. A bind of more than 2 GiB is refused (providers/mlx5/qp.c, set_bind_wr).
constexpr Driver kMlx5{.name = "mlx5"};

// These two post through the kernel's rdmavt, which has no inline data (sw/rdmavt/qp.c,
// rvt_create_qp). Their libraries have no memory windows (providers/hfi1verbs/hfiverbs.c and
// providers/ipathverbs/ipathverbs.c, the tables of operations).
constexpr Driver kHfi1{.name = "hfi1", .inline_bytes = 0};
constexpr Driver kQib{.name = "qib", .inline_bytes = 0};

// Its library has no memory windows and cannot resize a CQ (providers/cxgb4/dev.c, the table of
// operations), so windows are tried and CQs are added, for all. Its firmware is told which side
// is passive and what first frame to expect (hw/cxgb4/qp.c, rdma_init; hw/cxgb4/cm.c, peer2peer).
constexpr Driver kCxgb4{.name = "cxgb4"};

// It refuses more than 101 inline bytes (hw/irdma/user.h, IRDMA_MAX_INLINE_DATA_SIZE), and the X722
// more than 48 (providers/irdma/i40iw_hw.h). On iWARP it negotiates a first frame by itself
// (hw/irdma/cm.c, irdma_build_mpa_v2).
constexpr Driver kIrdma{.name = "irdma", .inline_bytes = 101};

// A request of the fixed size holds 96 inline bytes (providers/bnxt_re/verbs.c,
// bnxt_re_get_sq_slots). Its library has no memory windows (providers/bnxt_re/main.c, the table of
// operations), whatever the device's flags say: they are tried, for all.
constexpr Driver kBnxtRe{.name = "bnxt_re", .inline_bytes = 96};

// It has only datagrams and a kind of its own (providers/efa/verbs.c, efa_check_qp_attr).
constexpr Driver kEfa{.name = "efa", .has_reliable_connections = false};

// It takes 7 retries to mean for ever (sw/rxe/rxe_comp.c, rxe_completer).
constexpr Driver kRxe{
    .name = "rxe",
    // When it resends a fenced request, it waits for ever for the reads at and behind it
    // (sw/rxe/rxe_req.c, rxe_wqe_is_fenced).
    .mishandles_reads_near_fences = true,
    // It unmaps a queue before it maps the new one (providers/rxe/rxe.c, rxe_resize_cq).
    .loses_cq_in_failed_resize = true,
    // A kernel thread sends, and only then looks the address up (sw/rxe/rxe_av.c, rxe_get_av).
    .sends_datagrams_late = true,
    // They wait for a kernel thread of their queue pair's (sw/rxe/rxe_comp.c, rxe_comp_queue_pkt).
    .reads_acknowledgements_late = true,
};

// It crashes the kernel on a segment of no bytes, and refuses a receive with no segments. Both were
// seen in runs, and queues/gather_list.h avoids them for all.
constexpr Driver kSiw{
    .name = "siw",
    .inline_bytes = 80,  // rdma/siw-abi.h, SIW_MAX_INLINE
    // It accepts the request, and then notifies of nothing (sw/siw/siw_qp.c, siw_rqe_complete).
    .misses_solicited_messages = true,
    // It fails a read that has a fence (sw/siw/siw_qp.c, siw_activate_tx_from_sq).
    .mishandles_reads_near_fences = true,
    // A read waits in a queue of its own, while later requests finish (the same function).
    .finishes_reads_out_of_order = true,
    // It asks for no first frame (sw/siw/siw_main.c, peer_to_peer), and holds nothing back.
    .sends_before_first_frame = true,
    // It does not wait for a copy whose key it has checked (sw/siw/siw_verbs.c, siw_dereg_mr).
    .writes_after_deregistration = true,
};

constexpr Driver kUnknown{.name = "unknown"};

struct OnBus {
    std::string_view bus_driver;
    const Driver* driver;
};
constexpr std::array<OnBus, 10> kOnBus{{{"mlx4_core", &kMlx4},
                                        {"mlx5_core", &kMlx5},
                                        {"hfi1", &kHfi1},
                                        {"ib_qib", &kQib},
                                        {"cxgb4", &kCxgb4},
                                        {"i40e", &kIrdma},
                                        {"ice", &kIrdma},
                                        {"idpf", &kIrdma},
                                        {"bnxt_en", &kBnxtRe},
                                        {"efa", &kEfa}}};

}  // namespace

// A part of a function has a name such as "mlx5_core.sf".
const Driver& driver_on_bus(std::string_view bus_driver) noexcept {
    bus_driver = bus_driver.substr(0, bus_driver.find('.'));
    const auto found = std::ranges::find(kOnBus, bus_driver, &OnBus::bus_driver);
    return found != kOnBus.end() ? *found->driver : kUnknown;
}

// The software drivers come first, since sysfs may name the driver of the interface beneath them.
const Driver& driver_of(std::uint32_t vendor, std::string_view bus_driver) noexcept {
    constexpr std::uint32_t kSiwVendor = 0x626D74;
    constexpr std::uint32_t kRxeVendor = 0xFFFFFF;  // and 0 in older kernels
    if (vendor == kSiwVendor) return kSiw;
    return vendor == kRxeVendor || vendor == 0 ? kRxe : driver_on_bus(bus_driver);
}

}  // namespace dapple::verbs
