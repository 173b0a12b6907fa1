#include <dapple/tagged.h>

#include <string_view>

#include "dapl/core/calls.h"
#include "dapl/core/ia.h"
#include "dapl/objects/install.h"

// The calls that take any handle, and the one that compares IAs.
namespace dapple {
namespace {

HandleHeader& require_any(DAT_HANDLE handle) {
    if (kind_of(handle) >= Kind::datagram_route) throw Error(DAT_INVALID_HANDLE);
    return *static_cast<HandleHeader*>(handle);
}

// Release and acquire, so that a context may point at data that the setter wrote.
void set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context) {
    require_any(handle).consumer_context.store(context.as_64, std::memory_order_release);
}

void get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context) {
    const HandleHeader& header = require_any(handle);
    require_argument(context != nullptr, 2);
    context->as_64 = header.consumer_context.load(std::memory_order_acquire);
}

void get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
    require_any(handle);
    require_argument(type != nullptr, 2);
    const Kind kind = kind_of(handle);
    *type =
        kind == Kind::tag_group ? DAPPLE_HANDLE_TYPE_TAG_GROUP : static_cast<DAT_HANDLE_TYPE>(kind);
}

// No adapter fails over to another, so an IA is related only to itself.
// NOLINTNEXTLINE(readability-non-const-parameter): the provider table fixes the type.
void ia_ha_related(DAT_IA_HANDLE handle, DAT_NAME_PTR other, DAT_BOOLEAN* related) {
    const Ia& ia = Ia::require(handle);
    require_argument(other != nullptr, 2);
    require_argument(related != nullptr, 3);
    *related = to_dat(std::string_view(other) == ia.provider().info.ia_name);
}

}  // namespace

void install_handle_calls(DAT_PROVIDER& table) {
    table.set_consumer_context_func = kGuarded<set_consumer_context>;
    table.get_consumer_context_func = kGuarded<get_consumer_context>;
    table.get_handle_type_func = kGuarded<get_handle_type>;
    table.ia_ha_related_func = kGuarded<ia_ha_related>;
}

}  // namespace dapple
