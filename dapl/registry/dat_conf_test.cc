#include "dapl/registry/dat_conf.h"

#include <doctest/doctest.h>

#include <fstream>
#include <iterator>
#include <string>
#include <utility>

namespace dapple::registry {
namespace {

using namespace std::string_literals;

const std::string kFirst = R"(ib u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "ib0 0" "")";
const std::string kSecond = R"(Old k1.2 threadsafe nondefault /opt/X.so x.1.0 "" "")";

const std::vector<ConfEntry> kBoth = {
    {"ib", false, {2, 0}, false, true, "libdaplofa.so.2", "ib0 0"},
    {"Old", true, {1, 2}, true, false, "/opt/X.so", ""},
};

std::string first_with(const std::string& from, const std::string& to) {
    return std::string(kFirst).replace(kFirst.find(from), from.size(), to);
}

// The only problem of a text, which must be at `line`.
std::string cause_at(std::size_t line, const DatConf& conf) {
    REQUIRE(conf.problems.size() == 1);
    CHECK(conf.problems[0].line == line);
    return conf.problems[0].cause;
}

bool mentions(const std::string& cause, const std::string& words) {
    return cause.find(words) != std::string::npos;
}

TEST_CASE("a file reads the same however it was saved") {
    const std::string mark = "\xEF\xBB\xBF";
    const std::string second = '\n' + kSecond + '\n';
    const std::string texts[] = {
        kFirst + second,
        kFirst + '\n' + kSecond,
        kFirst + "\r\n" + kSecond + "\r\n",
        kFirst + '\r' + kSecond + '\r',
        mark + kFirst + second,
        mark + "# \"heading\n\n \t\n" + kFirst + '\n' + mark + kSecond,
        "\t " + kFirst + " \t" + second,
        kFirst + " # it's the \"fast\" one" + second,
        kFirst + "#close" + second,
        first_with(" u2.0 ", "\tu2.0\t\t") + second,
        first_with(" u2.0", "\xC2\xA0u2.0") + second,
        first_with("u2.0 nonthreadsafe default", "U2.0 NonThreadSafe DEFAULT") + second,
        first_with("ib ", "\"ib\" ") + second,
    };
    for (const std::string& text : texts) {
        CAPTURE(text);
        const DatConf conf = parse_dat_conf(text);
        CHECK(conf.entries == kBoth);
        CHECK(conf.problems.empty());
    }
}

TEST_CASE("quotes protect blanks, comment signs and escaped quotes") {
    const DatConf conf = parse_dat_conf(first_with("ib0 0", R"(a #\"b\" \\ \c)"));
    REQUIRE(conf.entries.size() == 1);
    CHECK(conf.entries[0].instance_data == R"(a #"b" \ \c)");
}

TEST_CASE("a bad line is skipped with its number and cause") {
    const std::pair<std::string, std::string> cases[] = {
        {first_with(" \"\"", ""), "found 7"},
        {kFirst + " more", "found 9"},
        {"ib u2.0 nonthreadsafe \\", "a backslash does not continue a line"},
        {"\x1b[32m# coloured\x1b[0m", R"(control character from "\x1b[32m#")"},
        {first_with("\"\"", "\""), "closing quote"},
        {first_with("\"ib0 0\"", "“ib0”"), "straight double quotes"},
        {first_with("\"ib0 0\"", "'ib0'"), "straight double quotes"},
        {first_with("ib ", "\"\" "), "IA name"},
        {first_with("ib", std::string(256, 'n')), "1 to 255"},
        {first_with("u2.0", "2.0"), "API version is \"2.0\""},
        {first_with("u2.0", "u2"), "API version"},
        {first_with("u2.0", "u2.0x"), "API version"},
        {first_with("u2.0", "u4294967298.0"), "API version"},
        {first_with("nonthreadsafe", "safe"), "nonthreadsafe but found \"safe\""},
        {first_with("default", "\x1b[2J"), R"(nondefault but found "\x1b[2J")"},
        {first_with("libdaplofa.so.2", "\"\""), "library"},
        {first_with("dapl.2.0", "dapl"), "provider version"},
        {first_with("ib0", "ib\0"s), "null byte"},
        {first_with("ib0", std::string(kMaxConfLineBytes, 'x')), "longer than 8192"},
    };
    for (const auto& bad : cases) {
        CAPTURE(bad.second);
        std::string text = kFirst;
        text.append("\r\n\r\n").append(bad.first).append("\r\n").append(kSecond);
        const DatConf conf = parse_dat_conf(text);
        CHECK(conf.entries == kBoth);
        CHECK(mentions(cause_at(3, conf), bad.second));
    }
}

TEST_CASE("UTF-16 is named as the cause") {
    for (const std::string& text : {"\xFF\xFEi\0b\0"s, "\xFE\xFF\0i\0b"s, "i\0b\0"s, "\0i\0b"s}) {
        CHECK(mentions(cause_at(0, parse_dat_conf(text)), "UTF-16"));
    }
}

TEST_CASE("the limits are exact") {
    std::string text = first_with("ib", std::string(255, 'n'));
    text.resize(kMaxConfLineBytes, ' ');
    text.resize(kMaxConfBytes, '\n');
    CHECK(parse_dat_conf(text).entries.size() == 1);
    CHECK(mentions(cause_at(1, parse_dat_conf(' ' + text.substr(0, 10000))), "longer"));

    const DatConf refused = parse_dat_conf(text + '\n');
    CHECK(refused.entries.empty());
    CHECK(mentions(cause_at(0, refused), "larger than 1048576"));
}

TEST_CASE("a flood of bad lines is counted, not listed") {
    std::string text;
    for (int i = 0; i < 1000; ++i) text += "x\n";
    const DatConf conf = parse_dat_conf(text + kFirst);
    CHECK(conf.entries.size() == 1);
    CHECK(conf.problems.size() == 10);
    CHECK(conf.unlisted_problems == 990);
}

TEST_CASE("an empty file is fine") {
    const DatConf conf = parse_dat_conf("");
    CHECK(conf.entries.empty());
    CHECK(conf.problems.empty());
}

TEST_CASE("Debian's own file has no problem") {
    std::ifstream file("/etc/dat.conf");
    REQUIRE_MESSAGE(file.is_open(), "install libdapl2");
    const DatConf conf = parse_dat_conf(std::string(std::istreambuf_iterator<char>(file), {}));
    CHECK(conf.problems.empty());
    CHECK_FALSE(conf.entries.empty());
}

}  // namespace
}  // namespace dapple::registry
