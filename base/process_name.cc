#include "base/process_name.h"

#include <unistd.h>

#include <atomic>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

namespace dapple {
namespace {

// A batch system's come last, since an MPI's launcher may run as one of its tasks.
constexpr std::array kRankVariables = {
    "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "MPIRUN_RANK", "PMI_ID",
    "PALS_RANKID",          "SLURM_PROCID"};
constexpr std::array kSizeVariables = {"OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE",
                                       "MPIRUN_NPROCS", "SLURM_NTASKS"};

constexpr std::uint32_t kUnsaid = UINT32_MAX;

// Relaxed: nothing else is read on the strength of either.
std::atomic<std::uint32_t> rank_said = kUnsaid;
std::atomic<std::uint32_t> size_said = kUnsaid;

std::uint32_t first_number_in(std::span<const char* const> variables) noexcept {
    for (const char* variable : variables) {
        const char* text = ::secure_getenv(variable);
        if (text == nullptr) continue;
        const char* end = text + std::strlen(text);
        std::uint32_t number = 0;
        const auto [stop, error] = std::from_chars(text, end, number);
        if (error == std::errc{} && stop == end) return number;
    }
    return kUnsaid;
}

std::optional<std::uint32_t> if_said(const std::atomic<std::uint32_t>& said) noexcept {
    const std::uint32_t number = said.load(std::memory_order_relaxed);
    return number != kUnsaid ? std::optional(number) : std::nullopt;
}

constexpr bool suits_a_host_name(char letter) noexcept {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '.' || letter == '-';
}

}  // namespace

void read_launcher_variables() noexcept {
    rank_said.store(first_number_in(kRankVariables), std::memory_order_relaxed);
    size_said.store(first_number_in(kSizeVariables), std::memory_order_relaxed);
}

std::optional<std::uint32_t> job_rank() noexcept { return if_said(rank_said); }
std::optional<std::uint32_t> job_size() noexcept { return if_said(size_said); }

ShortText host_name() noexcept {
    ShortText name{};
    ::gethostname(name.data(), HOST_NAME_MAX + 1);
    for (char& letter : name) {
        if (letter != '\0' && !suits_a_host_name(letter)) letter = '_';
    }
    return name;
}

ShortText host_and_rank() noexcept {
    ShortText text = host_name();
    const std::size_t length = std::strlen(text.data());
    if (const auto rank = job_rank()) {
        std::snprintf(&text[length], text.size() - length, " rank %u", *rank);
    }
    return text;
}

}  // namespace dapple
