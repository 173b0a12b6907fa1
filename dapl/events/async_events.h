#pragma once

#include <memory>
#include <string>

#include "dapl/core/ia.h"

// The two places where an IA's asynchronous events can go. `adapter` is the adapter's name.
namespace dapple {

// An EVD of its own, which later IAs on that adapter can share. Needs the control lock.
std::unique_ptr<AsyncSink> create_async_evd(Ia& owner, const std::string& adapter,
                                            DAT_COUNT length);

// Another IA's EVD, which this does not keep from being freed. With DAT_EVD_ASYNC_EXISTS it is any
// on that adapter, and null if there is none.
std::unique_ptr<AsyncSink> share_async_evd(const std::string& adapter, DAT_EVD_HANDLE evd);

}  // namespace dapple
