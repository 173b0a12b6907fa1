#include "dapl/core/calls.h"

#include <atomic>
#include <new>
#include <system_error>

#include "base/descriptor_limit.h"
#include "base/log.h"
#include "base/repeats.h"

namespace dapple {
namespace {

DAT_RETURN status_of(const Error& error) noexcept {
    // Programs probe for IAs by opening them in turn, so only the first absence is worth a line.
    static std::atomic_flag reported_absence;
    if (*error.what() == '\0') return error.status();
    const DAT_RETURN type = DAT_GET_TYPE(error.status());
    if (type == DAT_CONN_QUAL_IN_USE || type == DAT_CONN_QUAL_UNAVAILABLE) {
        // Likewise they try one qualifier after another.
        log_counted({"service points found their port taken", error.what()}, error.what());
    } else if (type != DAT_PROVIDER_NOT_FOUND || !reported_absence.test_and_set()) {
        log_problem("%s", error.what());
    }
    return error.status();
}

DAT_RETURN status_of(const std::system_error& error) noexcept {
    switch (error.code().value()) {
        case ENOMEM:
        case ENOBUFS:
        case ENOSPC:
            return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
        case EMFILE:
            report_descriptor_shortage(error.what());
            return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE);
        case ENFILE:
            log_problem("%s; raise this host's limit on open files (fs.file-max)", error.what());
            return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE);
        case EAGAIN:
            log_problem("%s; raise the limit on threads (ulimit -u) or on memory", error.what());
            return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_DEVICE);
        default:
            log_problem("%s", error.what());
            return failure(DAT_INTERNAL_ERROR);
    }
}

}  // namespace

DAT_RETURN status_of_current_exception() noexcept {
    try {
        throw;
    } catch (const Error& error) {
        return status_of(error);
    } catch (const std::bad_alloc&) {
        return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    } catch (const std::system_error& error) {
        return status_of(error);
    } catch (const std::exception& error) {
        log_problem("unexpected failure: %s", error.what());
        return failure(DAT_INTERNAL_ERROR);
    }
}

}  // namespace dapple
