#include "dapl/registry/catalog.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>

#include "adapter/error.h"
#include "base/fork_guard.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "base/spelling.h"
#include "dapl/core/calls.h"
#include "dapl/registry/built_in_choice.h"
#include "dapl/registry/conf_file.h"
#include "dapl/registry/report.h"

namespace dapple::registry {
namespace {

DAT_PROVIDER_INFO make_info(std::string_view name, Version version, bool thread_safe) {
    DAT_PROVIDER_INFO info{.dapl_version_major = version.major,
                           .dapl_version_minor = version.minor,
                           .is_thread_safe = to_dat(thread_safe)};
    name.copy(info.ia_name, sizeof info.ia_name - 1);
    return info;
}

// Empty unless the linked-in provider stands in for the line's library.
std::optional<AdapterChoice> own_choice(const ConfEntry& entry, Version library) {
    switch (kind_of_library(entry.library)) {
        case LibraryKind::dapple:
            return built_in_choice(entry.instance_data);
        case LibraryKind::ofa_rdma_cm:
            return AdapterChoice{AdapterChoice::Kind::ofa_device, entry.instance_data};
        case LibraryKind::ofa_ud:
            // OFA DAPL has no such provider for DAT 1.2, whose programs count on IPv4 addresses.
            if (library != kDat1Version) {
                return AdapterChoice{AdapterChoice::Kind::ofa_ud, entry.instance_data};
            }
            [[fallthrough]];
        case LibraryKind::ofa_sockets:
            return AdapterChoice{AdapterChoice::Kind::ofa_sockets, entry.instance_data};
        case LibraryKind::foreign:
            break;
    }
    return std::nullopt;
}

// One way to serve a name: a line of dat.conf, or a provider that is registered already.
struct Offer {
    DAT_PROVIDER_INFO info;
    std::optional<AdapterChoice> own;
    std::string library;  // of a third party's line
    std::string instance_data;

    std::string_view name() const { return info.ia_name; }
    bool is_for(Version library_version) const {
        return info.dapl_version_major == library_version.major;
    }
    // Each major version has its own table. libdat.so.1 can also call through 2.0's.
    bool is_usable_by(Version library_version) const {
        return is_for(library_version) || is_for(kOwnVersion);
    }
};

// Where a library of one version looks for names. A rank is asked only for what those before it
// cannot serve: first the added providers with the main file, and then each further file.
class Ranks {
public:
    explicit Ranks(Version library) : library_(library) {
        for (ConfPath& file : find_conf_files()) {
            if (file.is_main) {
                main_ = std::move(file);
            } else if (!file.dat1_only || library == kDat1Version) {
                further_.push_back(std::move(file));
            }
        }
    }

    std::size_t size() const { return 1 + further_.size(); }

    // In order of precedence. Reads the rank's file, and reports its problems.
    std::vector<Offer> offers(std::size_t rank) const {
        std::vector<Offer> offers;
        if (rank != 0) {
            add_lines(further_[rank - 1], offers);
            return offers;
        }
        for (const DAT_PROVIDER_INFO& info : added_providers()) offers.push_back({info});
        if (main_) add_lines(*main_, offers);
        return offers;
    }

private:
    void add_lines(const ConfPath& file, std::vector<Offer>& offers) const {
        for (const ConfEntry& entry : read_conf_file(file)) {
            if (entry.is_ignored() || (!file.is_main && is_built_in_name(entry.ia_name))) continue;
            offers.push_back({make_info(entry.ia_name, entry.api, entry.thread_safe),
                              own_choice(entry, library_), entry.library, entry.instance_data});
        }
    }

    Version library_;
    std::optional<ConfPath> main_;
    std::vector<ConfPath> further_;
};

// The first part of a request that an offer cannot meet. Later parts have greater values.
std::optional<DAT_RETURN_SUBTYPE> mismatch(const Offer& offer, const Terms& terms) {
    const auto& [version, thread_safe, library] = terms;
    if (version.major != library.major || !offer.is_usable_by(library)) return DAT_MAJOR_NOT_FOUND;
    const bool line_decides = !offer.own && offer.is_for(library);
    if (version.minor > (line_decides ? offer.info.dapl_version_minor : library.minor)) {
        return DAT_MINOR_NOT_FOUND;
    }
    if (thread_safe && !offer.own && offer.info.is_thread_safe == DAT_FALSE) {
        return DAT_THREAD_SAFETY_NOT_FOUND;
    }
    return std::nullopt;
}

Route own_route(std::string_view name, AdapterChoice choice, const Terms& terms) {
    if (terms.library == kDat1Version) choice.families = network::Families::ipv4;
    const Provider& provider =
        Provider::get(make_info(name, kOwnVersion, terms.thread_safe), choice);
    // A lease that owns nothing, since the provider is never destroyed.
    return {provider.info, Lease(Lease(), &provider.table), &provider};
}

// Takes the first offer that suits and loads, preferring the very version that was asked for, and
// then the very thread safety. `nearest` rises to the mismatch of the offer that came closest.
std::optional<Route> pick(std::vector<Offer> offers, const Terms& terms,
                          DAT_RETURN_SUBTYPE& nearest) {
    std::ranges::stable_partition(offers, [&](const Offer& offer) {
        return (offer.info.is_thread_safe != DAT_FALSE) == terms.thread_safe;
    });
    std::ranges::stable_partition(offers,
                                  [&](const Offer& offer) { return offer.is_for(terms.library); });
    for (const Offer& offer : offers) {
        if (const auto part = mismatch(offer, terms)) {
            nearest = std::max(nearest, *part);
        } else if (offer.own) {
            return own_route(offer.name(), *offer.own, terms);
        } else if (Lease table = offer.library.empty() ? lease_provider(offer.info)
                                                       : load_provider(offer.info, offer.library,
                                                                       offer.instance_data)) {
            return Route{offer.info, std::move(table)};
        }
    }
    return std::nullopt;
}

Offer built_in_offer(std::string_view name) {
    return {make_info(name, kOwnVersion, true), built_in_choice(name)};
}

// The IA that DAPPLE_ADAPTER names, if it is set.
std::optional<Offer> forced_offer() {
    const std::string name = settings::text(settings::kAdapter);
    if (name.empty()) return std::nullopt;
    if (is_built_in_name(name)) return built_in_offer(name);
    report_once(not_built_in(settings::kAdapter.name, name));
    throw Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
}

// The file for DAT 1.2 alone that has the name, if any. Its problems are not this program's.
std::optional<std::string> dat1_file_with(std::string_view name) {
    const auto has_name = [&](const ConfEntry& entry) {
        return !entry.is_ignored() && entry.ia_name == name;
    };
    for (const ConfPath& file : find_conf_files()) {
        if (file.dat1_only && std::ranges::any_of(load_conf_file(file).entries, has_name)) {
            return file.path;
        }
    }
    return std::nullopt;
}

[[noreturn]] void throw_unknown(std::string_view name, const Ranks& ranks) {
    std::string message = "no IA is named " + quoted_text(name);
    if (const auto file = dat1_file_with(name)) {
        message += " for DAT 2.0: only DAT 1.2 programs read " + quoted_text(*file) +
                   ". Give it a u2.0 line in another dat.conf, or ";
    } else {
        std::vector<std::string> names = built_in_names();
        for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
            for (const Offer& offer : ranks.offers(rank)) names.emplace_back(offer.name());
        }
        message += nearest_hint_if_close(name, names) + ". Give it a line in dat.conf, or ";
    }
    throw Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED, message + how_to_pick_another());
}

}  // namespace

DAT_RETURN Route::open_ia(DAT_COUNT async_evd_length, DAT_EVD_HANDLE* async_evd,
                          DAT_IA_HANDLE* ia) {
    if (own != nullptr) return own->open_ia(async_evd_length, async_evd, ia);
    if (table->ia_open_func == nullptr) return failure(DAT_NOT_IMPLEMENTED);
    return table->ia_open_func(info.ia_name, async_evd_length, async_evd, ia);
}

Route find_route(std::string_view name, const Terms& terms) {
    const ForkGuard no_fork;
    report_mistaken_settings();
    DAT_RETURN_SUBTYPE nearest = DAT_NAME_NOT_REGISTERED;
    if (const auto forced = forced_offer()) {
        if (auto route = pick({*forced}, terms, nearest)) return std::move(*route);
        throw Error(DAT_PROVIDER_NOT_FOUND, nearest);
    }

    const Ranks ranks(terms.library);
    bool is_known = false;
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        std::vector<Offer> offers = ranks.offers(rank);
        std::erase_if(offers, [&](const Offer& offer) { return offer.name() != name; });
        if (rank == 0 && offers.empty() && is_built_in_name(name)) {
            offers.push_back(built_in_offer(name));
        }
        is_known = is_known || !offers.empty();
        if (auto route = pick(std::move(offers), terms, nearest)) return std::move(*route);
    }
    if (!is_known) throw_unknown(name, ranks);
    throw Error(DAT_PROVIDER_NOT_FOUND, nearest);
}

std::vector<DAT_PROVIDER_INFO> list_ias(Version library) {
    const ForkGuard no_fork;
    std::vector<DAT_PROVIDER_INFO> list;
    const auto add = [&](const DAT_PROVIDER_INFO& info) {
        const auto same_name = [&](const DAT_PROVIDER_INFO& listed) {
            return std::string_view(listed.ia_name) == info.ia_name;
        };
        if (std::ranges::none_of(list, same_name)) list.push_back(info);
    };

    const Ranks ranks(library);
    std::vector<Offer> offers = ranks.offers(0);
    // A forced IA is listed even if it is dead, so that its open fails and says why.
    const std::string forced = settings::text(settings::kAdapter);
    const auto built_in = is_built_in_name(forced) ? std::vector{forced} : listed_built_in_names();
    for (const std::string& name : built_in) {
        const bool redefined = std::ranges::find(offers, name, &Offer::name) != offers.end();
        if (!redefined) add(built_in_offer(name).info);
    }

    // Dead lines go last, whatever their file: a stock one has dozens, and some programs look at
    // only the first few names.
    std::vector<DAT_PROVIDER_INFO> dead;
    std::set<std::string, std::less<>> taken;  // by an earlier rank
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        if (rank != 0) offers = ranks.offers(rank);
        std::erase_if(offers, [&](const Offer& offer) {
            return !offer.is_usable_by(library) || taken.contains(offer.name());
        });
        // Whether a third party's IA works is unknown until its library is loaded.
        std::vector<DAT_PROVIDER_INFO> working, untried;
        for (const Offer& offer : offers) {
            (!offer.own ? untried : is_working(*offer.own) ? working : dead).push_back(offer.info);
            taken.emplace(offer.name());
        }
        for (const auto* group : {&working, &untried}) std::ranges::for_each(*group, add);
    }
    std::ranges::for_each(dead, add);

    for (DAT_PROVIDER_INFO& info : list) {
        if (info.dapl_version_major == library.major) continue;
        info.dapl_version_major = library.major;
        info.dapl_version_minor = library.minor;
    }
    return list;
}

}  // namespace dapple::registry
