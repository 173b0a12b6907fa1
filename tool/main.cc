#include "base/log.h"
#include "tool/bench/command.h"
#include "tool/cli/command_line.h"
#include "tool/inspect/commands.h"
#include "tool/run/command.h"
#include "tool/support/installation.h"
#include "tool/topo/command.h"

int main(int argc, char** argv) {
    using namespace dapple;
    read_log_settings();
    const cli::CommandLine line("dapple", installation::version(),
                                "Runs, inspects and measures DAT (uDAPL) programs and adapters");
    line.top().set_examples(R"(
  dapple doctor                              what is wrong with this host, and how to fix it
  dapple info                                the IAs that a program can open
  dapple run --adapter dapple -- ./program   an unmodified program on the best of them
  dapple bench latency --size 8
  dapple COMMAND --help                      that command's options)");
    run::add_command(line.top());
    inspect::add_info_command(line.top());
    inspect::add_doctor_command(line.top());
    bench::add_command(line.top());
    topo::add_command(line.top());
    return line.run(argc, argv);
}
