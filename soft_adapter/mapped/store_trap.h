#pragma once

#include "base/fd.h"
#include "base/non_movable.h"
#include "soft_adapter/mapped/page_range.h"

namespace dapple::soft::mapped {

// Makes other threads' stores to some pages wait, with userfaultfd's write protection. Their loads
// go on. An ordinary user can make only the program's own stores wait: a system call that stores
// there meanwhile fails with EFAULT.
class StoreTrap : NonMovable {
public:
    // Empty where userfaultfd is missing or forbidden.
    static Fd open() noexcept;

    // The calling thread must not store there while this lives. Whatever is mapped there by its
    // end takes the stores that waited.
    StoreTrap(const Fd& faults, PageRange pages) noexcept;
    ~StoreTrap();

    bool is_set() const noexcept { return is_set_; }

private:
    bool protect(bool on) const noexcept;

    int faults_;
    PageRange pages_;
    bool is_registered_ = false;
    bool is_set_ = false;
};

}  // namespace dapple::soft::mapped
