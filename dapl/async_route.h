#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "dapl/event.h"

namespace dapple {

class Evd;

// Lets an IA report on another IA's asynchronous EVD, without taking that IA's mutex under its own
// and without keeping it open.
class AsyncRoute : public std::enable_shared_from_this<AsyncRoute> {
public:
    explicit AsyncRoute(Evd& evd) noexcept : evd_(&evd) {}

    // The routes that DAT_EVD_ASYNC_EXISTS can find, by the name of their adapter.
    static void offer(const std::string& adapter, const std::shared_ptr<AsyncRoute>& route);
    static std::shared_ptr<AsyncRoute> find(const std::string& adapter);

    // DAT_EVD_OUT_OF_SCOPE once the EVD is gone.
    DAT_EVD_HANDLE handle() noexcept;
    void forward(const Event& event) noexcept;

    // The EVD calls this as it goes.
    void sever() noexcept;

private:
    std::mutex mutex_;
    Evd* evd_;  // cleared under both this mutex and its IA's
};

}  // namespace dapple
