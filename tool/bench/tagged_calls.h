#pragma once

#include <dapple/tagged.h>
#include <dlfcn.h>

namespace dapple::bench {

// The command also runs on a libdat2 that lacks these, so it cannot be linked to them. They are
// there if an IA has DAPPLE_ATTR_TAGGED.
struct TaggedCalls {
    template <typename Function>
    static Function* find(const char* name) {
        return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
    }

    decltype(&dapple_tag_send) send = find<decltype(dapple_tag_send)>("dapple_tag_send");
    decltype(&dapple_tag_inject) inject = find<decltype(dapple_tag_inject)>("dapple_tag_inject");
    decltype(&dapple_tag_recv) recv = find<decltype(dapple_tag_recv)>("dapple_tag_recv");
    decltype(&dapple_tag_probe) probe = find<decltype(dapple_tag_probe)>("dapple_tag_probe");
};

}  // namespace dapple::bench
