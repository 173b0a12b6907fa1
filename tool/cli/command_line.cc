#include "tool/cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <map>

#include "base/log.h"
#include "base/process_name.h"
#include "base/quoting.h"
#include "base/spelling.h"
#include "tool/support/text.h"

namespace dapple::cli {

struct Tree {
    CLI::App top;
    std::map<const CLI::App*, std::function<void()>> actions;
    std::map<const CLI::App*, std::vector<std::string>*> programs;
    std::vector<std::shared_ptr<void>> options;
};

namespace {

using Arguments = std::vector<std::string>;

template <typename T>
constexpr bool kIsList = false;
template <typename T>
constexpr bool kIsList<std::vector<T>> = true;

const CLI::App& chosen_in(const Tree& tree) {
    const CLI::App* chosen = &tree.top;
    while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
    return *chosen;
}

std::string full_name(const CLI::App& app) {
    return app.get_parent() == nullptr ? app.get_name()
                                       : full_name(*app.get_parent()) + ' ' + app.get_name();
}

std::vector<std::string> commands_of(const CLI::App& app) {
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    return names;
}

std::vector<std::string> flags_of(const CLI::App& app) {
    std::vector<std::string> names;
    for (const CLI::Option* option : app.get_options()) {
        for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    }
    return names;
}

// CLI11 would complain first of what is missing, when the cause is a word that was misspelt.
std::string complaint(const CLI::App& top, const CLI::App& chosen, const CLI::ParseError& error) {
    for (const std::string& word : top.remaining(true)) {
        if (word == "--") continue;
        if (word.starts_with('-')) {
            const std::string flag = word.substr(0, word.find('='));
            return "unknown option " + quoted_text(flag) +
                   nearest_hint_if_close(flag, flags_of(chosen));
        }
        const std::vector<std::string> commands = commands_of(chosen);
        return (commands.empty() ? "unexpected argument " : "unknown command ") +
               quoted_text(word) + nearest_hint_if_close(word, commands);
    }
    return printable(error.what());
}

[[noreturn]] void throw_usage(const CLI::App& chosen, const std::string& problem) {
    throw std::invalid_argument(problem + ". See '" + full_name(chosen) + " --help'.");
}

// CLI11 reads meaning into brackets and into the names of commands, so it never sees a program's
// arguments.
void split_off_program(const Tree& tree, Arguments& arguments) {
    for (const auto& [command, program] : tree.programs) {
        if (arguments.empty() || arguments.front() != command->get_name()) continue;
        auto word = arguments.begin() + 1;
        while (word != arguments.end() && word->starts_with('-') && *word != "--") {
            const CLI::Option* option = command->get_option_no_throw(*word++);
            const bool takes_value = option != nullptr && option->get_items_expected_max() != 0;
            if (takes_value && word != arguments.end() && *word != "--") ++word;
        }
        program->assign(word != arguments.end() && *word == "--" ? word + 1 : word,
                        arguments.end());
        arguments.erase(word, arguments.end());
    }
}

void parse_and_act(Tree& tree, Arguments arguments) {
    split_off_program(tree, arguments);
    try {
        tree.top.parse(Arguments(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::Success& help_or_version) {
        tree.top.exit(help_or_version);
        return;
    } catch (const CLI::ParseError& error) {
        const CLI::App& chosen = chosen_in(tree);
        throw_usage(chosen, complaint(tree.top, chosen, error));
    }
    const CLI::App& chosen = chosen_in(tree);
    if (!tree.actions.contains(&chosen)) {
        throw_usage(chosen, "give one of these commands: " + joined(commands_of(chosen), ", "));
    }
    if (tree.programs.contains(&chosen) && tree.programs[&chosen]->empty()) {
        throw_usage(chosen, "give a program after --");
    }
    tree.actions[&chosen]();
}

int report(const std::exception& error, int status) {
    std::cout.flush();
    // Only a job's terminal needs to be told which host is speaking.
    if (job_rank()) {
        log_problem("%s", error.what());
    } else {
        std::cerr << "dapple: " << error.what() << '\n';
    }
    return status;
}

}  // namespace

Option Option::range(unsigned least, unsigned most) const {
    return Option(option_->check(CLI::Range(least, most)));
}

// NaN would pass CLI11's own test of a range.
Option Option::range(double least, double most) const {
    const CLI::Range bounds(least, most);
    const auto check = [bounds](std::string& given) {
        const bool is_nan = std::isnan(std::strtod(given.c_str(), nullptr));
        return is_nan ? quoted_text(given) + " is not a number" : bounds(given);
    };
    return Option(option_->check(CLI::Validator(check, bounds.get_description())));
}

Option Option::required() const { return Option(option_->required()); }

Option Option::needs(Option other) const { return Option(option_->needs(other.option_)); }

Option Option::excludes(Option other) const { return Option(option_->excludes(other.option_)); }

Option Option::call_value(const char* placeholder) const {
    return Option(option_->type_name(placeholder));
}

Option Option::show_default() const { return Option(option_->capture_default_str()); }

Option Option::show_default(const std::string& text) const {
    return Option(option_->default_str(text));
}

Command Command::add_command(const char* name, const char* help) const {
    return {*tree_, *app_->require_subcommand(0, 1)->add_subcommand(name, help)};
}

void Command::set_action(std::function<void()> action) const {
    tree_->actions[app_] = std::move(action);
}

void Command::set_examples(const char* lines) const {
    app_->footer(std::string("Examples:") + lines);
}

template <typename T>
Option Command::add_option(const char* names, T& target, const char* help) const {
    CLI::Option* option = app_->add_option(names, target, help);
    return Option(kIsList<T> ? option->delimiter(',') : option);
}

template Option Command::add_option(const char*, std::uint16_t&, const char*) const;
template Option Command::add_option(const char*, std::uint32_t&, const char*) const;
template Option Command::add_option(const char*, std::uint64_t&, const char*) const;
template Option Command::add_option(const char*, double&, const char*) const;
template Option Command::add_option(const char*, std::string&, const char*) const;
template Option Command::add_option(const char*, std::vector<unsigned>&, const char*) const;
template Option Command::add_option(const char*, std::vector<std::string>&, const char*) const;

Option Command::add_flag(const char* name, bool& target, const char* help) const {
    return Option(app_->add_flag_callback(
        name, [&target] { target = true; }, help));
}

Option Command::add_words(const char* name, Words words, bool is_list, const char* help,
                          std::function<void(const std::vector<int>&)> store) const {
    const std::vector<std::string> choices(words.begin(), words.end());
    const auto look_up = [name, choices, store = std::move(store)](const Arguments& given) {
        std::vector<int> picks;
        for (const std::string& word : given) {
            const auto found = std::ranges::find(choices, word);
            if (found == choices.end()) {
                throw CLI::ValidationError(name, quoted_text(word) + " is not one of " +
                                                     joined(choices, "|") +
                                                     nearest_hint_if_close(word, choices));
            }
            picks.push_back(found - choices.begin());
        }
        store(picks);
        return true;
    };
    CLI::Option* option = app_->add_option(name, CLI::callback_t(look_up), help);
    if (is_list) option->expected(1, -1)->allow_extra_args()->delimiter(',');
    return Option(option->type_name(joined(choices, "|")));
}

void Command::add_program(std::vector<std::string>& target, const char* help) const {
    app_->add_option("PROGRAM", CLI::callback_t(), help)->expected(1, -1);
    tree_->programs[app_] = &target;
}

void Command::keep(std::shared_ptr<void> options) const {
    tree_->options.push_back(std::move(options));
}

CommandLine::CommandLine(const char* name, const char* version, const char* help)
    : tree_(std::make_unique<Tree>()) {
    tree_->top.name(name)->description(help);
    tree_->top.set_version_flag("--version", name + (' ' + std::string(version)));
    tree_->top.get_formatter()->label("SUBCOMMAND", "COMMAND");
    tree_->top.group("Commands");
}

CommandLine::~CommandLine() = default;

Command CommandLine::top() const { return {*tree_, tree_->top}; }

int CommandLine::run(int argc, char** argv) const {
    try {
        parse_and_act(*tree_, Arguments(argv + std::min(argc, 1), argv + argc));
        if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
        return EXIT_SUCCESS;
    } catch (const Failure& failure) {
        return report(failure, failure.status);
    } catch (const std::invalid_argument& error) {
        return report(error, kExitUsage);
    } catch (const std::exception& error) {
        return report(error, EXIT_FAILURE);
    }
}

}  // namespace dapple::cli
