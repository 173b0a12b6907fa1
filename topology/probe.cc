// Lets simulation_test.py reach what `dapple topo` does not.
//
//   probe copy FROM TO                          reads a cache and writes it again
//   probe ask TIMEOUT_MS ATTEMPTS REST_MS       for each line of two port GUIDs on stdin, asks the
//                                               SA through one finder, and prints a JSON object

#include <iostream>
#include <vector>

#include "topology/cache.h"
#include "topology/path_finder.h"

namespace dapple::topology {
namespace {

void ask(SaPatience patience) {
    PathFinder finder("", patience);
    for (Guid source = 0, destination = 0; std::cin >> source >> destination;) {
        const auto path = finder.find(source, destination, PathFinder::OnMiss::ask_sa);
        std::cout << R"({"queries": )" << finder.counters().sa_queries;
        if (path) {
            std::cout << R"(, "slid": )" << path->slid << R"(, "dlid": )" << path->dlid
                      << R"(, "mtu_code": )" << +path->mtu_code << R"(, "rate_code": )"
                      << +path->rate_code;
        }
        std::cout << "}\n" << std::flush;
    }
}

}  // namespace
}  // namespace dapple::topology

int main(int argc, char** argv) {
    using namespace dapple::topology;
    using std::chrono::milliseconds;
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.at(0) == "copy") {
        save_cache(load_cache(words.at(1)).fabric, words.at(2));
    } else {
        ask({milliseconds(std::stoi(words.at(1))), static_cast<unsigned>(std::stoi(words.at(2))),
             milliseconds(std::stoi(words.at(3)))});
    }
}
