#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

// What the commands use of CLI11. It compiles slowly, so only command_line.cc includes it.
namespace dapple::cli {

inline constexpr int kExitUsage = 2;

// An action fails by throwing. std::invalid_argument gives kExitUsage, this gives its own status,
// and the rest give 1.
struct Failure : std::runtime_error {
    Failure(int exit_status, const std::string& message)
        : std::runtime_error(message), status(exit_status) {}

    int status;
};

class Option {
public:
    explicit Option(CLI::Option* option) : option_(option) {}

    Option range(unsigned least, unsigned most) const;
    Option range(double least, double most) const;
    Option required() const;
    Option needs(Option other) const;
    Option excludes(Option other) const;

    // These affect only the help. The default is the target's present value, unless one is given.
    Option call_value(const char* placeholder) const;
    Option show_default() const;
    Option show_default(const std::string& text) const;

private:
    CLI::Option* option_;
};

struct Tree;

// A handle on one command of a CommandLine.
class Command {
public:
    using Words = std::span<const char* const>;

    Command(Tree& tree, CLI::App& app) : tree_(&tree), app_(&app) {}

    // Somewhere for options to go, that lasts as long as the command line.
    template <typename Options>
    Options& make() const {
        const auto options = std::make_shared<Options>();
        keep(options);
        return *options;
    }

    // It needs an action, or commands of its own. It shows its parent's examples, if it has none.
    Command add_command(const char* name, const char* help) const;
    void set_action(std::function<void()> action) const;
    void set_examples(const char* lines) const;

    // A name with no dash is positional. A vector takes a list with commas.
    template <typename T>
    Option add_option(const char* names, T& target, const char* help) const;
    Option add_flag(const char* name, bool& target, const char* help) const;

    // `words` name the values of an enumeration, in their order.
    template <typename Enum>
    Option add_choice(const char* name, Enum& target, Words words, const char* help) const {
        return add_words(name, words, false, help, [&target](const std::vector<int>& picks) {
            target = static_cast<Enum>(picks.front());
        });
    }
    template <typename Enum>
    Option add_choice(const char* name, std::vector<Enum>& target, Words words,
                      const char* help) const {
        return add_words(name, words, true, help, [&target](const std::vector<int>& picks) {
            target.clear();
            for (const int pick : picks) target.push_back(static_cast<Enum>(pick));
        });
    }

    // Takes all that follows the options or "--", untouched. Only for a command at the top.
    void add_program(std::vector<std::string>& target, const char* help) const;

private:
    void keep(std::shared_ptr<void> options) const;
    Option add_words(const char* name, Words words, bool is_list, const char* help,
                     std::function<void(const std::vector<int>&)> store) const;

    Tree* tree_;
    CLI::App* app_;
};

class CommandLine {
public:
    CommandLine(const char* name, const char* version, const char* help);
    ~CommandLine();

    Command top() const;

    // Parses, acts, reports any failure on stderr, and returns the exit status.
    int run(int argc, char** argv) const;

private:
    std::unique_ptr<Tree> tree_;
};

}  // namespace dapple::cli
