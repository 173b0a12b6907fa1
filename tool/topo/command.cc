#include "tool/topo/command.h"

#include <iostream>

#include "tool/topo/actions.h"

namespace dapple::topo {
namespace {

using cli::Command;

constexpr const char* kExamples = R"(
  dapple topo discover fabric.cache         as root
  dapple topo check fabric.cache
  dapple topo convert fabric.txt fabric.cache
  dapple topo path --cache fabric.cache node01 node17
  dapple topo dot fabric.cache | sfdp -Tsvg >fabric.svg)";

class Commands {
public:
    void add_to(Command topo) {
        add_discover(topo);
        add_convert(topo);
        add_cache(add_action(topo, "show", "List a cache's nodes, ports and links", show));
        add_cache(add_action(topo, "check", "List slow, down and incomplete links", check))
            .add_flag("--fully-cabled", options_.fully_cabled, "Every port should have a link");
        add_cache(add_action(topo, "dot", "Draw the fabric, for Graphviz", dot));
        add_path(topo);
        add_action(topo, "ports", "List this host's RDMA ports and their GUIDs", ports);
    }

private:
    using Action = void (*)(const Options&, std::ostream&);

    Command add_action(Command topo, const char* name, const char* help, Action action) {
        const Command command = topo.add_command(name, help);
        command.set_action([this, action] { action(options_, std::cout); });
        return command;
    }

    Command add_cache(Command command, const char* names = "file,--cache") {
        command
            .add_option(names, options_.cache,
                        "The fabric cache, or the text that ibnetdiscover prints")
            .required();
        return command;
    }

    void add_discover(Command topo) {
        const Command command =
            add_action(topo, "discover", "Walk the fabric and write a cache", discover);
        command.add_option("file,--cache", options_.cache, "The cache to write").required();
        command.add_option("--device", options_.device, "The device to start from");
        command.add_option("--port", options_.port, "The port to start from");
        command.add_option("--timeout", options_.timeout_ms, "Milliseconds to wait for each reply")
            .range(1U, 60'000U)
            .show_default();
        command.add_option("--retries", options_.retries, "How often to ask again")
            .range(1U, 100U)
            .show_default();
        command.add_flag("--no-overwrite", options_.no_overwrite, "Fail if the file exists");
    }

    void add_convert(Command topo) {
        const Command command =
            add_action(topo, "convert", "Write a cache from a text topology", convert);
        command.add_option("text", options_.text, "What ibnetdiscover printed, or ibsim's input")
            .required();
        command.add_option("cache", options_.cache, "The cache to write").required();
        command.add_flag("--no-overwrite", options_.no_overwrite, "Fail if the file exists");
    }

    void add_path(Command topo) {
        const Command command = add_cache(
            add_action(topo, "path", "The LIDs, hops, MTU and rate of a path", path), "--cache");
        command.add_flag("--json", options_.json, "Print a JSON object");
        command.add_option("source", options_.source, "A LID, GUID, GID or node name").required();
        command.add_option("destination", options_.destination, "Likewise").required();
    }

    Options options_;
};

}  // namespace

void add_command(Command top) {
    const Command topo =
        top.add_command("topo", "Discover an InfiniBand fabric, and look paths up");
    topo.set_examples(kExamples);
    topo.make<Commands>().add_to(topo);
}

}  // namespace dapple::topo
