#pragma once

#include <dat2/dat_ib_extensions.h>
#include <dat2/udat.h>

#include <cstdint>
#include <cstring>

namespace dapple {

// Any event but a completion, in three words, which the ring copies one by one.
struct Event {
    std::uint32_t number;  // a DAT_EVENT_NUMBER or a DAT_IB_EVENT_NUMBER
    DAT_COUNT count;       // the private data's size, or an asynchronous error's reason
    void* subject;         // the EP, service point or faulty object, or the program's pointer
    void* attachment;      // the private data, the CR, or the datagram route
};

inline bool is_software(const Event& event) noexcept { return event.number == DAT_SOFTWARE_EVENT; }

inline bool is_request(const Event& event) noexcept {
    return event.number == DAT_CONNECTION_REQUEST_EVENT ||
           event.number == DAT_IB_UD_CONNECTION_REQUEST_EVENT;
}

inline bool is_async(const Event& event) noexcept {
    return event.number >= DAT_ASYNC_ERROR_EVD_OVERFLOW && event.number < DAT_SOFTWARE_EVENT;
}

inline void store_extension(DAT_EVENT& event, const DAT_IB_EXTENSION_EVENT_DATA& data) noexcept {
    static_assert(sizeof data <= sizeof event.event_extension_data);
    std::memcpy(event.event_extension_data, &data, sizeof data);
}

}  // namespace dapple
