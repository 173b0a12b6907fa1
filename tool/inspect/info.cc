// `dapple info`

#include <dat2/udat.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <sstream>

#include "base/json.h"
#include "base/log.h"
#include "base/quoting.h"
#include "base/settings.h"
#include "tool/inspect/commands.h"
#include "tool/inspect/mistakes.h"
#include "tool/inspect/survey.h"
#include "tool/support/installation.h"
#include "tool/support/text.h"

namespace dapple::inspect {
namespace {

constexpr const char* kInfoExamples = R"(
  dapple info
  dapple info --json | jq -r '.ias[] | select(.opens) | .name'
  dapple info --settings)";

constexpr std::size_t kLabelWidth = 16;
constexpr std::size_t kLineWidth = 100;

struct Options {
    bool json = false;
    bool settings = false;
};

// A label, and its items with commas, on as many lines as they need.
void print_row(std::string label, const std::vector<std::string>& items) {
    std::string line = std::move(label);
    line.resize(kLabelWidth, ' ');
    for (const std::string& item : items) {
        if (line.size() > kLabelWidth && line.size() + item.size() >= kLineWidth) {
            std::cout << line.erase(line.size() - 1) << '\n';
            line.assign(kLabelWidth, ' ');
        }
        line.append(printable(item)).append(&item != &items.back() ? ", " : "");
    }
    std::cout << line << '\n';
}

// What dat_registry_list_providers gives a program in this environment.
std::vector<std::string> listed_names() {
    const Trial trial = try_in_child([] {
        ::unsetenv(settings::kHooks.name);
        DAT_COUNT count = 0;
        dat_registry_list_providers(0, &count, nullptr);
        std::vector<DAT_PROVIDER_INFO> entries(count);
        std::vector<DAT_PROVIDER_INFO*> pointers(count);
        std::iota(pointers.begin(), pointers.end(), entries.data());
        if (dat_registry_list_providers(count, &count, pointers.data()) != DAT_SUCCESS) count = 0;
        std::string names;
        for (DAT_COUNT i = 0; i < count; ++i) names.append(entries[i].ia_name).append(1, '\0');
        return names;
    });
    std::vector<std::string> names;
    std::istringstream text(trial.succeeded ? trial.result : "");
    for (std::string name; std::getline(text, name, '\0');) names.push_back(name);
    return names;
}

void print_ia(const IaReport& ia) {
    std::vector<std::string> capabilities;
    for (const auto& [name, value] : ia.capabilities) {
        if (value == "true") capabilities.push_back(name);
    }
    std::vector<std::string> limits;
    limits.reserve(ia.limits.size());
    for (const Fact& limit : ia.limits) limits.push_back(limit.name + ' ' + limit.value);

    std::cout << '\n' << printable(ia.name) << '\n';
    if (!ia.library.empty()) print_row("  dat.conf", {ia.library});
    if (!ia.takes_dat2()) return print_row("  opens", {"for DAT 1.2 programs only"});
    print_row("  device", {ia.device});
    print_row("  address", {ia.address});
    print_row("  capabilities", capabilities);
    print_row("  limits", limits);
}

void print_group(const std::vector<IaReport>& ias) {
    for (const IaReport& ia : ias) {
        if (ia.opens()) print_ia(ia);
    }
    for (const auto& [remedy, causes] : group_failures(ias)) {
        std::cout << '\n';
        for (const auto& [name, cause] : causes) {
            std::cout << printable(name) << " cannot open: " << cause << '\n';
        }
        if (!remedy.empty()) std::cout << "  " << remedy << '\n';
    }
}

std::string title_of(const ConfReport& file) {
    return file.path + (file.dat1_only ? ", for DAT 1.2 programs only" : "");
}

void print_ias(const Survey& survey) {
    const std::string own = installation::loaded_path();
    const std::string usual = installation::usual_path(installation::kDat2);
    const std::string forced = settings::text(settings::kAdapter);
    print_row("version", {installation::version()});
    print_row("library", {own});
    if (!usual.empty() && usual != own) {
        print_row("", {"but without 'dapple run', a program gets " + usual});
    }
    if (survey.files().empty()) print_row("dat.conf", {"none"});
    for (const ConfReport& file : survey.files()) {
        print_row(&file == &survey.files().front() ? "dat.conf" : "", {title_of(file)});
    }
    if (!forced.empty()) print_row(settings::kAdapter.name, {forced + ", which every open gets"});
    print_row("listed", listed_names());

    std::vector<IaReport> first = survey.ias();
    std::erase_if(first, [&](const IaReport& ia) {
        return !ia.file.empty() && ia.file != survey.main_file();
    });
    print_group(first);
    for (const ConfReport& file : survey.files()) {
        if (file.is_main) continue;
        std::cout << "\nFrom " << title_of(file) << ":\n";
        if (!file.hidden.empty()) print_row("  hidden", file.hidden);
        print_group(survey.ias_of(file));
    }
}

std::string json_or_null(const std::string& text) {
    return text.empty() ? "null" : json_string(text);
}

std::string json_of(const std::vector<Fact>& facts, bool are_strings) {
    JsonMembers members;
    for (const auto& [name, value] : facts) {
        members.emplace_back(name, are_strings ? json_string(value) : value);
    }
    return json_object(members);
}

std::string json_of(const IaReport& ia) {
    JsonMembers members = {{"name", json_string(ia.name)},
                           {"library", json_or_null(ia.library)},
                           {"opens", ia.opens() ? "true" : "false"}};
    if (ia.opens()) {
        members.insert(members.end(), {{"device", json_or_null(ia.device)},
                                       {"address", json_or_null(ia.address)},
                                       {"capabilities", json_of(ia.capabilities, false)},
                                       {"limits", json_of(ia.limits, false)},
                                       {"attributes", json_of(ia.attributes, true)}});
    } else {
        members.insert(members.end(),
                       {{"error", json_string(ia.error)}, {"reason", json_string(ia.reason)}});
    }
    return json_object(members);
}

std::string json_of(std::vector<std::string> names) {
    std::ranges::transform(names, names.begin(), json_string);
    return json_array(names);
}

std::string json_of(const ConfReport& file, const std::vector<IaReport>& ias) {
    std::vector<std::string> working, dead;
    for (const IaReport& ia : ias) (ia.opens() ? working : dead).push_back(ia.name);
    return json_object({{"path", json_string(file.path)},
                        {"dat1_only", file.dat1_only ? "true" : "false"},
                        {"working", json_of(working)},
                        {"dead", json_of(dead)},
                        {"hidden", json_of(file.hidden)}});
}

// Scripts look an IA up by its name. So each has one report: the first that opens, if any does.
std::vector<IaReport> one_for_each_name(const std::vector<IaReport>& all) {
    std::vector<IaReport> ias;
    for (const IaReport& ia : all) {
        const auto earlier = std::ranges::find(ias, ia.name, &IaReport::name);
        if (earlier == ias.end()) {
            ias.push_back(ia);
        } else if (!earlier->opens() && ia.opens()) {
            *earlier = ia;
        }
    }
    return ias;
}

void print_ias_as_json(const Survey& survey) {
    std::vector<std::string> ias, files;
    for (const IaReport& ia : one_for_each_name(survey.ias())) ias.push_back(json_of(ia));
    for (const ConfReport& file : survey.files()) {
        files.push_back(json_of(file, survey.ias_of(file)));
    }
    std::cout << json_object({{"version", json_string(installation::version())},
                              {"library", json_string(installation::loaded_path())},
                              {"default_library",
                               json_or_null(installation::usual_path(installation::kDat2))},
                              {"dat_conf", json_or_null(survey.main_file())},
                              {"dat_confs", json_array(files)},
                              {"listed", json_of(listed_names())},
                              {"ias", json_array(ias)}})
              << '\n';
}

std::string value_of(const settings::Setting& setting) {
    return settings::text({.name = setting.name, .fallback = ""});
}

void print_settings() {
    for (const settings::Setting* setting : settings::kAll) {
        const std::string value = value_of(*setting);
        const std::string valid = settings::valid_values(*setting);
        std::cout << setting->name << (value.empty() ? "" : '=' + quoted_text(value)) << "\n    "
                  << setting->help
                  << "\n    Default: " << (*setting->fallback != '\0' ? setting->fallback : "unset")
                  << (valid.empty() ? "" : ". Takes " + valid) << ".\n";
    }
}

void print_settings_as_json() {
    std::vector<std::string> all;
    all.reserve(settings::kAll.size());
    for (const settings::Setting* setting : settings::kAll) {
        all.push_back(json_object({{"name", json_string(setting->name)},
                                   {"value", json_or_null(value_of(*setting))},
                                   {"default", json_or_null(setting->fallback)},
                                   {"takes", json_or_null(settings::valid_values(*setting))},
                                   {"meaning", json_string(setting->help)}}));
    }
    std::cout << json_object({{"settings", json_array(all)}}) << '\n';
}

void info(const Options& options) {
    report_mistakes();
    if (options.settings) return options.json ? print_settings_as_json() : print_settings();

    installation::report_other_library();
    const Survey survey;
    for (const ConfReport& file : survey.files()) {
        for (const std::string& problem : file.problems) log_problem("%s", problem.c_str());
    }
    (options.json ? print_ias_as_json : print_ias)(survey);
}

}  // namespace

void add_info_command(cli::Command top) {
    const cli::Command command = top.add_command(
        "info", "List every IA with its address, limits and capabilities, or why it cannot open");
    auto& options = command.make<Options>();
    command.set_examples(kInfoExamples);
    command.add_flag("--settings", options.settings, "List the environment variables instead");
    command.add_flag("--json", options.json, "Print a JSON object");
    command.set_action([&options] { info(options); });
}

}  // namespace dapple::inspect
