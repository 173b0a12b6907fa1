#pragma once

#include <dat2/udat.h>

#include <stdexcept>
#include <string>

// The error convention: a failure is a DAT_RETURN. The data path returns it; everything else throws
// it in an Error, and the C boundary returns that. The boundary also translates std::bad_alloc and
// std::system_error.
namespace dapple {

constexpr DAT_RETURN failure(DAT_RETURN_TYPE type,
                             DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) noexcept {
    return DAT_CLASS_ERROR | static_cast<DAT_RETURN>(type) | static_cast<DAT_RETURN>(subtype);
}

class Error : public std::runtime_error {
public:
    // Give `advice`, the cause and the remedy, only when a person must act: it goes to stderr.
    explicit Error(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE,
                   const std::string& advice = {})
        : std::runtime_error(advice), status_(failure(type, subtype)) {}

    DAT_RETURN status() const noexcept { return status_; }

private:
    DAT_RETURN status_;
};

}  // namespace dapple
