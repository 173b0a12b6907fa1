#include "tool/bench/report.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "base/json.h"
#include "base/quoting.h"

namespace dapple::bench {
namespace {

constexpr std::size_t kMinColumnWidth = 10;
constexpr int kTableDigits = 4;
constexpr int kDataDigits = 6;

// With at least `digits` significant digits, and no exponent.
std::string decimal(double value, int digits) {
    const int whole = value > 0 ? static_cast<int>(std::floor(std::log10(value))) + 1 : 1;
    std::ostringstream text;
    text << std::fixed << std::setprecision(std::max(digits - whole, 0)) << value;
    return text.str();
}

std::string text_of(const Cell& cell, int digits, std::string (*escape)(std::string_view)) {
    if (const auto* text = std::get_if<std::string>(&cell.value)) return escape(*text);
    if (const auto* real = std::get_if<double>(&cell.value)) return decimal(*real, digits);
    return std::to_string(std::get<std::uint64_t>(cell.value));
}

// The others build on this, so all three formats are printable ASCII.
std::string printable(std::string_view text) {
    const std::string quoted = quoted_text(text);
    return quoted.substr(1, quoted.size() - 2);
}

std::string csv_string(std::string_view text) {
    std::string plain = printable(text);
    if (plain.find_first_of(",\"") == std::string::npos) return plain;
    std::string field = "\"";
    for (const char letter : plain) field.append(letter == '"' ? 2 : 1, letter);
    return field + '"';
}

std::string json_cell(std::string_view text) { return json_string(printable(text)); }

template <typename Text>
std::string joined(const Row& row, std::string_view separator, Text text) {
    std::string line;
    for (const Cell& cell : row)
        line.append(&cell == row.data() ? "" : separator).append(text(cell));
    return line;
}

}  // namespace

Report::~Report() {
    clear_progress();
    if (format_ == Format::json) out_ << (has_rows_ ? "\n]\n" : "[]\n") << std::flush;
}

void Report::show_progress(const std::string& text) {
    if (::isatty(STDERR_FILENO) == 0) return;
    clear_progress();
    // Saves the cursor, since JSON leaves it in the middle of a line.
    std::cerr << "\0337" << text << " ..." << std::flush;
    showing_progress_ = true;
}

void Report::clear_progress() {
    if (showing_progress_) std::cerr << "\0338\033[J" << std::flush;
    showing_progress_ = false;
}

void Report::add(const Row& row) {
    clear_progress();
    switch (format_) {
        case Format::table:
            add_table(row);
            break;
        case Format::csv:
            add_csv(row);
            break;
        case Format::json:
            add_json(row);
            break;
    }
    out_.flush();
    has_rows_ = true;
}

void Report::add_table(const Row& row) {
    const auto value = [](const Cell& cell) { return text_of(cell, kTableDigits, printable); };
    const auto padded = [&](const Cell& cell, std::string text) {
        const std::size_t width =
            std::max({kMinColumnWidth, cell.column.size(), value(cell).size()});
        return text.insert(0, width - text.size(), ' ');
    };
    const auto heading = [&](const Cell& cell) { return padded(cell, std::string(cell.column)); };
    if (!has_rows_) out_ << joined(row, "  ", heading) << '\n';
    out_ << joined(row, "  ", [&](const Cell& cell) { return padded(cell, value(cell)); }) << '\n';
}

void Report::add_csv(const Row& row) {
    if (!has_rows_) out_ << joined(row, ",", [](const Cell& cell) { return cell.column; }) << '\n';
    const auto value = [](const Cell& cell) { return text_of(cell, kDataDigits, csv_string); };
    out_ << joined(row, ",", value) << '\n';
}

void Report::add_json(const Row& row) {
    const auto member = [](const Cell& cell) {
        return json_cell(cell.column) + ": " + text_of(cell, kDataDigits, json_cell);
    };
    out_ << (has_rows_ ? ",\n" : "[\n") << "  {" << joined(row, ", ", member) << '}';
}

}  // namespace dapple::bench
