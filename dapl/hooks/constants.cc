#include "dapl/hooks/constants.h"

#include <bit>

#include "dapl/hooks/text.h"

namespace dapple::hooks {

std::string constant_text(unsigned value, Constants values, Constants flags) {
    for (const Constants table : {values, flags}) {
        for (const Constant& constant : table) {
            if (constant.value == value) return constant.name;
        }
    }
    std::string text;
    for (const Constant& flag : flags) {
        if (!std::has_single_bit(flag.value) || (value & flag.value) == 0) continue;
        value &= ~flag.value;
        text.append(flag.name).append(value != 0 ? "|" : "");
    }
    return value != 0 || text.empty() ? text + hex(value) : text;
}

}  // namespace dapple::hooks
