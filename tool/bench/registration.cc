// The cost of registering resident memory, and of freeing the registration.

#include "tool/bench/benchmarks.h"
#include "tool/bench/buffer.h"
#include "tool/bench/ia.h"

namespace dapple::bench {

void bench_registration(const Options& options, Report& report) {
    pin(options.cpus, 0);
    for (const std::uint32_t size : options.sizes) {
        report.show_progress("registering " + std::to_string(size) + " B");
        const Buffer buffer(size);
        const Ia ia(options.ia);
        Seconds creating{};
        const Timing timing = measure(options.duration, [&](std::uint64_t regions) {
            creating = {};
            return time_of([&] {
                for (std::uint64_t i = 0; i < regions; ++i) {
                    Region region{};
                    creating += time_of([&] {
                        region = ia.register_memory(buffer.bytes(), DAT_MEM_PRIV_ALL_FLAG);
                    });
                    check(dat_lmr_free(region.handle), "dat_lmr_free");
                }
            });
        });
        const double to_us_each = 1e6 / static_cast<double>(timing.iterations);
        report.add({{"ia", ia.attributes().adapter_name},
                    {"bytes", std::uint64_t{size}},
                    {"iterations", timing.iterations},
                    {"create_us", creating.count() * to_us_each},
                    {"free_us", (timing.elapsed - creating).count() * to_us_each}});
    }
}

}  // namespace dapple::bench
