#include "dapl/counter_calls.h"

#include <cinttypes>
#include <cstdio>

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/events/evd.h"
#include "dapl/objects/ep.h"

namespace dapple {
namespace {

struct Label {
    int counter;
    const char* name;
};

// Those that Dapple counts. The rest describe OFA DAPL's insides, and read as zero.
#define LABEL(counter) \
    Label { counter, #counter }
constexpr std::array kIaLabels = {
    LABEL(DCNT_IA_PZ_CREATE),      LABEL(DCNT_IA_PZ_FREE),        LABEL(DCNT_IA_LMR_CREATE),
    LABEL(DCNT_IA_LMR_FREE),       LABEL(DCNT_IA_RMR_CREATE),     LABEL(DCNT_IA_RMR_FREE),
    LABEL(DCNT_IA_PSP_CREATE),     LABEL(DCNT_IA_PSP_CREATE_ANY), LABEL(DCNT_IA_PSP_FREE),
    LABEL(DCNT_IA_RSP_CREATE),     LABEL(DCNT_IA_RSP_FREE),       LABEL(DCNT_IA_EVD_CREATE),
    LABEL(DCNT_IA_EVD_FREE),       LABEL(DCNT_IA_EP_CREATE),      LABEL(DCNT_IA_EP_FREE),
    LABEL(DCNT_IA_SRQ_CREATE),     LABEL(DCNT_IA_SRQ_FREE),       LABEL(DCNT_IA_SP_CR),
    LABEL(DCNT_IA_SP_CR_ACCEPTED), LABEL(DCNT_IA_SP_CR_REJECTED), LABEL(DCNT_IA_ASYNC_ERROR),
    LABEL(DCNT_IA_ASYNC_QP_ERROR), LABEL(DCNT_IA_CM_LISTEN),      LABEL(DCNT_IA_CM_ACTIVE_EST),
    LABEL(DCNT_IA_CM_PASSIVE_EST), LABEL(DCNT_IA_CM_AH_RESOLVED), LABEL(DCNT_IA_CM_ERR_TIMEOUT),
};
constexpr std::array kEpLabels = {
    LABEL(DCNT_EP_CONNECT),        LABEL(DCNT_EP_DISCONNECT),
    LABEL(DCNT_EP_POST_SEND),      LABEL(DCNT_EP_POST_SEND_DATA),
    LABEL(DCNT_EP_POST_SEND_UD),   LABEL(DCNT_EP_POST_SEND_UD_DATA),
    LABEL(DCNT_EP_POST_RECV),      LABEL(DCNT_EP_POST_RECV_DATA),
    LABEL(DCNT_EP_POST_WRITE),     LABEL(DCNT_EP_POST_WRITE_DATA),
    LABEL(DCNT_EP_POST_WRITE_IMM), LABEL(DCNT_EP_POST_WRITE_IMM_DATA),
    LABEL(DCNT_EP_POST_READ),      LABEL(DCNT_EP_POST_READ_DATA),
    LABEL(DCNT_EP_POST_CMP_SWAP),  LABEL(DCNT_EP_POST_FETCH_ADD),
    LABEL(DCNT_EP_RECV),           LABEL(DCNT_EP_RECV_DATA),
    LABEL(DCNT_EP_RECV_UD),        LABEL(DCNT_EP_RECV_UD_DATA),
    LABEL(DCNT_EP_RECV_RDMA_IMM),  LABEL(DCNT_EP_RECV_RDMA_IMM_DATA),
};
constexpr std::array kEvdLabels = {
    LABEL(DCNT_EVD_WAIT),          LABEL(DCNT_EVD_WAIT_BLOCKED),  LABEL(DCNT_EVD_WAIT_NOTIFY),
    LABEL(DCNT_EVD_DEQUEUE),       LABEL(DCNT_EVD_DEQUEUE_FOUND), LABEL(DCNT_EVD_DEQUEUE_NOT_FOUND),
    LABEL(DCNT_EVD_CONN_CALLBACK), LABEL(DCNT_EVD_DTO_CALLBACK),
};
#undef LABEL

// The counters of one object that a call asks for.
class Selection {
public:
    Selection(DAT_HANDLE handle, int counter) : counter_(counter) {
        if (Ia* ia = Ia::find(handle)) {
            values_ = ia->counters.values();
            labels_ = kIaLabels;
        } else if (Ep* ep = Ep::find(handle)) {
            values_ = ep->counters.values();
            labels_ = kEpLabels;
        } else {
            values_ = Evd::require(handle).counters.values();
            labels_ = kEvdLabels;
        }
        require_argument(counter >= 0 && counter <= count(), 2);
    }

    int count() const noexcept { return static_cast<int>(values_.size()); }
    std::span<const Label> labels() const noexcept { return labels_; }
    bool includes(int counter) const noexcept { return counter_ == count() || counter_ == counter; }

    // Relaxed throughout, as in Counters::add().
    std::uint64_t read(int counter, bool reset) const noexcept {
        const bool is_evd = labels_.data() == kEvdLabels.data();
        if (is_evd && counter == DCNT_EVD_DEQUEUE) return read_dequeues(reset);
        if (!reset) return load(counter);
        const std::uint64_t value = values_[counter].exchange(0, std::memory_order_relaxed);
        if (is_evd &&
            (counter == DCNT_EVD_DEQUEUE_FOUND || counter == DCNT_EVD_DEQUEUE_NOT_FOUND)) {
            values_[DCNT_EVD_DEQUEUE].fetch_add(value, std::memory_order_relaxed);
        }
        return value;
    }

private:
    std::uint64_t load(int counter) const noexcept {
        return values_[counter].load(std::memory_order_relaxed);
    }

    // A dequeue counts only its outcome. This counter holds what resets have made the sum miss.
    std::uint64_t read_dequeues(bool reset) const noexcept {
        const std::uint64_t sum = load(DCNT_EVD_DEQUEUE) + load(DCNT_EVD_DEQUEUE_FOUND) +
                                  load(DCNT_EVD_DEQUEUE_NOT_FOUND);
        if (reset) values_[DCNT_EVD_DEQUEUE].fetch_sub(sum, std::memory_order_relaxed);
        return sum;
    }

    std::span<std::atomic<std::uint64_t>> values_;
    std::span<const Label> labels_;
    int counter_;
};

}  // namespace

void query_counters(DAT_HANDLE handle, int counter, DAT_UINT64* values, bool reset) {
    const Selection selection(handle, counter);
    require_argument(values != nullptr, 3);
    for (int each = 0; each < selection.count(); ++each) {
        if (selection.includes(each)) values[each] = selection.read(each, reset);
    }
}

void print_counters(DAT_HANDLE handle, int counter, bool reset) {
    const Selection selection(handle, counter);
    for (const Label& label : selection.labels()) {
        if (!selection.includes(label.counter)) continue;
        // The one thing that goes to stdout: the program asked for it there, among its own lines.
        std::printf("%s = %" PRIu64 "\n", label.name, selection.read(label.counter, reset));
    }
}

}  // namespace dapple
