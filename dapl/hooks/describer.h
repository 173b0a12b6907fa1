#pragma once

#include <string>
#include <type_traits>

#include "dapl/hooks/constants.h"
#include "dapl/hooks/observer.h"

namespace dapple::hooks {

// Writes DAT's values as "name=value, name=value", in printable ASCII. A value's type says how, and
// its name where one type has several meanings.
class Describer {
public:
    Describer(const Observation& seen, const Objects& objects) : seen_(seen), objects_(objects) {}

    template <typename T>
    void field(std::string_view name, const T& value) {
        begin_field(name);
        if constexpr (std::is_enum_v<T>) {
            text_ += constant_text(value);
        } else {
            show(name, value);
        }
    }

    std::string take() noexcept { return std::move(text_); }

private:
    // A value that is ready to print.
    struct Verbatim {
        std::string text;
    };
    class Structure;

    void begin_field(std::string_view name);

    void show(std::string_view name, const Verbatim& value);
    void show(std::string_view name, int number);
    void show(std::string_view name, DAT_UINT32 number);
    void show(std::string_view name, DAT_UINT64 number);
    void show(std::string_view name, DAT_CONTEXT context);
    void show(std::string_view name, void* pointer);
    void show(std::string_view name, const void* buffer);
    void show(std::string_view name, const DAT_UINT64* number);
    void show(std::string_view name, const char* text);
    void show(std::string_view name, const sockaddr* address);
    void show(std::string_view name, const DAT_LMR_TRIPLET* segments);
    void show(std::string_view name, DAT_PROVIDER_INFO* const& first_entry);
    void show(std::string_view name, va_list* arguments);

    template <typename T>
    requires std::is_class_v<T>
    void show(std::string_view name, const T* structure) {
        structure != nullptr ? show(name, *structure) : show(name, DAT_HANDLE_NULL);
    }

    void show(std::string_view name, const DAT_LMR_TRIPLET& segment);
    void show(std::string_view name, const DAT_RMR_TRIPLET& segment);
    void show(std::string_view name, const DAT_REGION_DESCRIPTION& region);
    void show(std::string_view name, const DAT_OS_WAIT_PROXY_AGENT& agent);
    void show(std::string_view name, const DAT_COMM& comm);
    void show(std::string_view name, const DAT_IB_ADDR_HANDLE& destination);
    void show(std::string_view name, const DAPPLE_TAG_MESSAGE& message);
    void show(std::string_view name, const DAT_EVENT& event);
    void show(std::string_view name, const DAT_IA_ATTR& attr);
    void show(std::string_view name, const DAT_PROVIDER_ATTR& attr);
    void show(std::string_view name, const DAT_EP_ATTR& attr);
    void show(std::string_view name, const DAT_SRQ_ATTR& attr);
    void show(std::string_view name, const DAT_CNO_PARAM& param);
    void show(std::string_view name, const DAT_CR_PARAM& param);
    void show(std::string_view name, const DAT_CSP_PARAM& param);
    void show(std::string_view name, const DAT_EP_PARAM& param);
    void show(std::string_view name, const DAT_EVD_PARAM& param);
    void show(std::string_view name, const DAT_LMR_PARAM& param);
    void show(std::string_view name, const DAT_PSP_PARAM& param);
    void show(std::string_view name, const DAT_PZ_PARAM& param);
    void show(std::string_view name, const DAT_RMR_PARAM& param);
    void show(std::string_view name, const DAT_RSP_PARAM& param);
    void show(std::string_view name, const DAT_SRQ_PARAM& param);

    static Verbatim private_data(const void* data, DAT_COUNT size);
    void completion_fields(const Completion& completion);
    void connection_fields(const DAT_EVENT& event);
    void extension_fields(const DAT_EVENT& event);
    void ep_attr_fields(Structure& fields, const DAT_EP_ATTR& attr);

    const Observation& seen_;
    const Objects& objects_;
    std::string text_;
};

// What the program gave. Ask before the call, which may free some of it.
std::string describe_inputs(const Observation& seen, const Objects& objects);

// What a call that succeeded gave back.
std::string describe_outputs(const Observation& seen, const Objects& objects);

}  // namespace dapple::hooks
