#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace dapple::bench {

enum class Format { table, csv, json };

struct Cell {
    std::string_view column;
    std::variant<std::string, std::uint64_t, double> value;
};
using Row = std::vector<Cell>;

// Writes rows as they come, so that a failure halfway through a sweep loses none. All rows have
// the same columns. The output is complete, and well-formed, once the report is destroyed.
class Report {
public:
    Report(std::ostream& out, Format format) : out_(out), format_(format) {}
    Report(const Report&) = delete;
    ~Report();

    // Says what is being measured, if stderr is a terminal, until the next row.
    void show_progress(const std::string& text);
    void add(const Row& row);

private:
    void clear_progress();
    void add_table(const Row& row);
    void add_csv(const Row& row);
    void add_json(const Row& row);

    std::ostream& out_;
    Format format_;
    bool has_rows_ = false;
    bool showing_progress_ = false;
};

}  // namespace dapple::bench
