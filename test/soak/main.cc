// scripts/soak builds and runs this, and describes the options.

#include <getopt.h>
#include <sys/random.h>

#include <algorithm>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "test/soak/episode.h"
#include "test/soak/script.h"
#include "test/soak/supervisor.h"

namespace dapple::soak {
namespace {

[[noreturn]] void refuse() {
    std::fputs("soak: see scripts/soak --help\n", stderr);
    std::exit(2);
}

std::uint64_t number(const char* name, std::uint64_t least, std::uint64_t most) {
    std::uint64_t value = 0;
    const char* end = optarg + std::strlen(optarg);
    const auto [stop, error] = std::from_chars(optarg, end, value);
    if (error == std::errc{} && stop == end && value >= least && value <= most) return value;
    std::fprintf(stderr, "soak: --%s takes a whole number from %" PRIu64 " to %" PRIu64 "\n", name,
                 least, most);
    refuse();
}

Parts parts_named(const char* list) {
    Parts parts;
    std::istringstream names(list);
    for (std::string name; std::getline(names, name, ',');) {
        const std::size_t index = std::ranges::find(kPartNames, name) - kPartNames.begin();
        if (index == kPartNames.size()) {
            std::fprintf(stderr, "soak: there is no part \"%s\"\n", name.c_str());
            refuse();
        }
        parts.set(index);
    }
    if (parts.none()) refuse();
    return parts;
}

Options parse(int count, char** arguments) {
    using std::chrono::seconds;
    static char default_ia[] = "dapple-shm";
    std::uint32_t seed = 0;
    if (::getentropy(&seed, sizeof seed) != 0) seed = 1;
    Options options{.ia = default_ia,
                    .seed = seed,
                    .duration = seconds(60),
                    .patience = seconds(120),
                    .longest = kLongestMessage,
                    .parts = Parts().set()};

    static constexpr option kKnown[] = {
        {"ia", required_argument, nullptr, 'i'},      {"seed", required_argument, nullptr, 's'},
        {"seconds", required_argument, nullptr, 'd'}, {"patience", required_argument, nullptr, 'p'},
        {"longest", required_argument, nullptr, 'l'}, {"signals", no_argument, nullptr, 'k'},
        {"parts", required_argument, nullptr, 'a'},   {}};
    for (int letter = 0; (letter = ::getopt_long(count, arguments, "", kKnown, nullptr)) != -1;) {
        switch (letter) {
            case 'i':
                options.ia = optarg;
                break;
            case 's':
                options.seed = number("seed", 0, UINT64_MAX);
                break;
            case 'd':
                options.duration = seconds(number("seconds", 0, 10'000'000));
                break;
            case 'p':
                options.patience = seconds(number("patience", 1, 3600));
                break;
            case 'l':
                options.longest = number("longest", 0, kLongestMessage);
                break;
            case 'k':
                options.signals = true;
                break;
            case 'a':
                options.parts = parts_named(optarg);
                break;
            default:
                refuse();
        }
    }
    if (optind != count) refuse();
    return options;
}

}  // namespace
}  // namespace dapple::soak

int main(int count, char** arguments) {
    using namespace dapple::soak;
    if (count == 3 && std::strcmp(arguments[1], kSuccessorFlag) == 0) {
        return play_successor(arguments[2]);
    }
    const Options options = parse(count, arguments);
    std::printf("soak: seed %" PRIu64 "\n", options.seed);
    std::fflush(stdout);  // or each child would inherit it
    Script::prepare_contents();
    const bool passed = supervise(options);
    std::printf("soak: %s with --seed %" PRIu64 "\n", passed ? "passed" : "FAILED", options.seed);
    return passed ? 0 : 1;
}
