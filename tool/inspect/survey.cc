#include "tool/inspect/survey.h"

#include <dat2/udat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>
#include <sstream>

#include "base/log.h"
#include "base/settings.h"
#include "base/socket_address.h"
#include "dapl/adapter_choice.h"
#include "tool/bench/ia.h"
#include "tool/support/text.h"

namespace dapple::inspect {
namespace {

void check(DAT_RETURN status) {
    if (status == DAT_SUCCESS) return;
    const char* type = "an unknown DAT error";
    const char* subtype = "";
    dat_strerror(status, &type, &subtype);
    throw std::runtime_error(type);
}

std::vector<Fact> limits_of(const DAT_IA_ATTR& ia, const DAT_PROVIDER_ATTR& provider) {
    using std::to_string;
    return {{"max_message_size", to_string(ia.max_message_size)},
            {"max_rdma_size", to_string(ia.max_rdma_size)},
            {"max_private_data_size", to_string(provider.max_private_data_size)},
            {"max_eps", to_string(ia.max_eps)},
            {"max_dto_per_ep", to_string(ia.max_dto_per_ep)},
            {"max_iov_segments_per_dto", to_string(ia.max_iov_segments_per_dto)},
            {"max_iov_segments_per_rdma_read", to_string(ia.max_iov_segments_per_rdma_read)},
            {"max_rdma_read_per_ep_in", to_string(ia.max_rdma_read_per_ep_in)},
            {"max_rdma_read_per_ep_out", to_string(ia.max_rdma_read_per_ep_out)},
            {"max_evds", to_string(ia.max_evds)},
            {"max_evd_qlen", to_string(ia.max_evd_qlen)},
            {"max_pzs", to_string(ia.max_pzs)},
            {"max_lmrs", to_string(ia.max_lmrs)},
            {"max_lmr_block_size", to_string(ia.max_lmr_block_size)},
            {"max_rmrs", to_string(ia.max_rmrs)},
            {"max_srqs", to_string(ia.max_srqs)},
            {"max_recv_per_srq", to_string(ia.max_recv_per_srq)}};
}

std::vector<Fact> attributes_of(const DAT_PROVIDER_ATTR& provider) {
    std::vector<Fact> facts;
    for (DAT_COUNT i = 0; i < provider.num_provider_specific_attr; ++i) {
        const auto [name, value] = provider.provider_specific_attr[i];
        if (name != nullptr && value != nullptr) facts.push_back({name, value});
    }
    return facts;
}

std::vector<Fact> capabilities_of(const DAT_IA_ATTR& ia, const DAT_PROVIDER_ATTR& provider) {
    const auto truth = [](bool value) { return value ? "true" : "false"; };
    const auto attribute = [&, all = attributes_of(provider)](const char* name) {
        const auto found = std::ranges::find(all, name, &Fact::name);
        return truth(found != all.end() && found->value == "TRUE");
    };
    return {{"rdma_read", truth(ia.max_rdma_read_per_ep_out > 0)},
            {"fetch_and_add", attribute("DAT_IB_FETCH_AND_ADD")},
            {"compare_and_swap", attribute("DAT_IB_CMP_AND_SWAP")},
            {"immediate_data", attribute("DAT_IB_IMMED_DATA")},
            {"datagrams", attribute("DAT_IB_UD")},
            {"srqs", truth(provider.srq_supported != DAT_FALSE)},
            {"rmrs", truth(ia.max_rmrs > 0)},
            {"counters", attribute("DAT_COUNTERS")}};
}

// A report crosses from the child as strings that each end with a null. An empty one ends a list.
std::string pack(const std::vector<Fact>& facts) {
    std::string text;
    for (const auto& [name, value] : facts) {
        if (!name.empty()) text.append(name).append(1, '\0').append(value).append(1, '\0');
    }
    return text + '\0';
}

std::vector<Fact> unpack(std::istream& text) {
    std::vector<Fact> facts;
    for (Fact fact; std::getline(text, fact.name, '\0') && !fact.name.empty();) {
        std::getline(text, fact.value, '\0');
        facts.push_back(fact);
    }
    return facts;
}

std::string describe(DAT_IA_HANDLE handle) {
    DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
    DAT_IA_ATTR ia{};
    DAT_PROVIDER_ATTR provider{};
    check(
        dat_ia_query(handle, &async_evd, DAT_IA_FIELD_ALL, &ia, DAT_PROVIDER_FIELD_ALL, &provider));
    const auto address = SocketAddress::from(ia.ia_address_ptr);
    const std::string device(ia.adapter_name, ::strnlen(ia.adapter_name, sizeof ia.adapter_name));
    return device + '\0' + (address ? address->host_text() : "") + '\0' +
           pack(capabilities_of(ia, provider)) + pack(limits_of(ia, provider)) +
           pack(attributes_of(provider));
}

std::string open_and_describe(const std::string& name) {
    const bench::Opened opened = bench::open_ia(name);
    // The library is silent about this, since programs try one version after another.
    if (DAT_GET_SUBTYPE(opened.status) == DAT_MAJOR_NOT_FOUND) {
        log_problem("its line is for an unknown version of DAT. Make that u2.0 or u1.2.");
    }
    check(opened.status);
    std::string text = opened.takes_only_dat1 ? "" : describe(opened.ia);
    check(dat_ia_close(opened.ia, DAT_CLOSE_ABRUPT_FLAG));
    return text;
}

// One line for each name, for DAT 2.0 if it has one.
std::vector<const registry::ConfEntry*> lines_to_try(const registry::ConfFile& file) {
    std::vector<const registry::ConfEntry*> lines;
    for (const registry::ConfEntry& line : file.entries) {
        if (!line.is_ignored()) lines.push_back(&line);
    }
    std::ranges::stable_partition(lines, [](auto* line) { return line->api.major == 2; });
    std::set<std::string> seen;
    std::erase_if(lines, [&](auto* line) { return !seen.insert(line->ia_name).second; });
    return lines;
}

// Whether the registry goes on to the next file. It does not for a missing device.
bool is_passed_over(const registry::ConfEntry& line, const IaReport& ia) {
    if (line.api.major != 1 && line.api.major != 2) return true;
    return registry::kind_of_library(line.library) == registry::LibraryKind::foreign &&
           ia.error == "DAT_PROVIDER_NOT_FOUND";
}

}  // namespace

Survey::Survey() : usual_complaints_(settings::mistakes()) {
    std::set<std::string> redefined;
    for (const registry::ConfPath& path : registry::find_conf_files()) {
        const ConfReport& file =
            files_.emplace_back(ConfReport{registry::load_conf_file(path), {}});
        usual_complaints_.insert(usual_complaints_.end(), file.problems.begin(),
                                 file.problems.end());
        if (!file.is_main) continue;
        for (const registry::ConfEntry* line : lines_to_try(file)) redefined.insert(line->ia_name);
    }
    for (const std::string& name : built_in_names()) {
        if (!redefined.contains(name)) add({.name = name});
    }

    // A line that serves DAT 2.0 programs serves DAT 1.2 programs too.
    std::set<std::string> taken_for_dat1, taken_for_dat2;
    for (ConfReport& file : files_) {
        for (const registry::ConfEntry* line : lines_to_try(file)) {
            const std::string& name = line->ia_name;
            const bool for_dat2 = line->api.major == 2 && !file.dat1_only;
            if ((!file.is_main && is_built_in_name(name)) ||
                (for_dat2 ? taken_for_dat2 : taken_for_dat1).contains(name)) {
                file.hidden.push_back(name);
                continue;
            }
            const IaReport& ia = add({.name = name, .library = line->library, .file = file.path});
            if (is_passed_over(*line, ia)) continue;
            taken_for_dat1.insert(name);
            if (for_dat2) taken_for_dat2.insert(name);
        }
    }
}

std::string Survey::main_file() const {
    return !files_.empty() && files_.front().is_main ? files_.front().path : "";
}

std::vector<IaReport> Survey::ias_of(const ConfReport& file) const {
    std::vector<IaReport> ias = ias_;
    std::erase_if(ias, [&](const IaReport& ia) { return ia.file != file.path; });
    return ias;
}

const IaReport& Survey::add(IaReport untried) {
    IaReport& ia = ias_.emplace_back(std::move(untried));
    const Trial trial = try_plainly(ia, [&] { return open_and_describe(ia.name); });
    if (!trial.succeeded) {
        ia.error = trial.result;
        ia.reason = explanation_in(trial);
        if (ia.reason.empty()) ia.reason = ia.error;
        return ia;
    }
    std::istringstream text(trial.result);
    std::getline(text, ia.device, '\0');
    std::getline(text, ia.address, '\0');
    for (auto* facts : {&ia.capabilities, &ia.limits, &ia.attributes}) *facts = unpack(text);
    return ia;
}

Trial Survey::try_plainly(const IaReport& ia, const std::function<std::string()>& work) {
    using namespace settings;
    return try_in_child([&] {
        for (const Setting& setting : {kAdapter, kHooks, kLogLevel, kDebugType}) {
            ::unsetenv(setting.name);
        }
        if (!ia.file.empty()) ::setenv(kConfFile.name, ia.file.c_str(), 1);
        return work();
    });
}

std::string Survey::explanation_in(const Trial& trial) const {
    std::vector<std::string> said;
    for (std::string_view line : trial.lines) {
        line = without_log_prefix(line);
        // The library cuts a long line short.
        const auto starts_so = [&](const std::string& text) { return text.starts_with(line); };
        if (line.empty() || std::ranges::any_of(usual_complaints_, starts_so)) continue;
        if (std::ranges::count(said, printable(line)) == 0) said.push_back(printable(line));
    }
    std::string text;
    for (const std::string& line : said) {
        text.append(text.empty() ? "" : text.ends_with('.') ? " " : ". ").append(line);
    }
    return text;
}

// The library gives the cause in a message's first sentence.
std::vector<Failures> group_failures(const std::vector<IaReport>& ias) {
    std::vector<Failures> groups;
    for (const IaReport& ia : ias) {
        if (ia.opens()) continue;
        const std::size_t stop = ia.reason.find(". ");
        const std::string remedy = stop != std::string::npos ? ia.reason.substr(stop + 2) : "";
        auto group = std::ranges::find(groups, remedy, &Failures::remedy);
        if (group == groups.end() || remedy.empty()) group = groups.insert(groups.end(), {remedy});
        group->causes.push_back({ia.name, ia.reason.substr(0, stop)});
    }
    return groups;
}

}  // namespace dapple::inspect
