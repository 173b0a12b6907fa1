#!/usr/bin/python3
"""Compares include/dat2 with the reference: the headers of Debian's libdapl-dev.

It derives a list of every type, field, enumerator, function and macro from the reference, compiles
that one list against each set, and compares what the two programs print. Run it from the root of
the repository. With --list, it prints the program instead.
"""

import difflib
import os
import re
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

OURS = Path("include")
REFERENCE = Path("/usr/include")
PROBE = Path("test/abi/probe.h")

CONTEXT = "(DAT_CONTEXT)"
FLAGS = "(DAT_COMPLETION_FLAGS)"
COUNTS = "(DAT_COUNT*)"

# Macros that cannot compile in the reference: the number of arguments, and what each must mean.
REPAIRS = {
    "DAT_IA_FIELD_IA_MAX_DTO_PER_OP": (0, "DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_IN"),
    "DAT_IA_HA_RELATED": (3, "DAT_HANDLE_TO_PROVIDER(a0)->ia_ha_related_func(a0, a1, a2)"),
}


def repair_extension(name: str, op: str, *casts: str) -> None:
    rest = "".join(f", {cast}a{i}" for i, cast in enumerate(casts, 1))
    call = f"dat_extension_op((DAT_HANDLE)a0, DAT_IB_{op}_OP{rest})"
    REPAIRS[f"dat_ib_{name}"] = (len(casts) + 1, call)


repair_extension("start_counter", "START_COUNTERS", "(DAT_IA_COUNTER_TYPE)")
repair_extension("stop_counter", "STOP_COUNTERS", "(DAT_IA_COUNTER_TYPE)")
repair_extension("collective_set_clock", "COLLECTIVE_SET_CLOCK", "(DAT_UINT64)", CONTEXT)
repair_extension("collective_read_clock", "COLLECTIVE_READ_CLOCK", "(DAT_UINT64*)")
repair_extension("collective_gatherv", "COLLECTIVE_GATHERV", "(void*)", "(DAT_COUNT)", "(void*)",
                 COUNTS, COUNTS, "(DAT_IB_COLLECTIVE_RANK)", CONTEXT, FLAGS)
repair_extension("collective_alltoallv", "COLLECTIVE_ALLTOALLV", "(void*)", COUNTS, COUNTS,
                 "(void*)", COUNTS, COUNTS, CONTEXT, FLAGS)

# Words in the reference's declarations that it does not itself define, and one parameter name.
FOREIGN_WORDS = set("""
    C char const enum extern int long struct typedef union unsigned void
    ibv_ah sockaddr sockaddr_in6 u_int32_t u_int64_t va_list dat_provider_list
""".split())


def run(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def cxx(root: Path, *args: str | Path, stdin: str = "") -> str:
    side = ["-DREFERENCE"] if root == REFERENCE else ["-I", str(root)]
    return run("g++", "-std=c++20", "-iquote", ".", *side, "-x", "c++", *args, stdin=stdin)


def words(text: str) -> list[str]:
    return re.findall(r"\b[A-Za-z_]\w*", text)


def files_read(root: Path, source: str) -> set[Path]:
    rule = cxx(root, "-M", "-", stdin=source)
    return {Path(word) for word in rule.split() if word.endswith(".h")}


def split_declarations(text: str) -> Iterator[str]:
    """Splits at each semicolon that is outside braces."""
    depth = start = 0
    for i, char in enumerate(text):
        depth += (char == "{") - (char == "}")
        if char == ";" and depth == 0:
            yield text[start:i].strip()
            start = i + 1
    assert not text[start:].strip(), f"cannot parse: {text[start:]}"


def field_names(body: str) -> Iterator[str]:
    for member in split_declarations(body):
        if nested := re.fullmatch(r"union ?\{(.*)\} ?(\w*)", member):
            prefix = ""
            if nested[2]:
                yield nested[2]
                prefix = nested[2] + "."
            yield from (prefix + name for name in field_names(nested[1]))
        else:
            assert "," not in member, f"cannot parse: {member}"
            yield words(member)[-1]


class Headers:
    """The text of one header set, after preprocessing."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.macros: dict[str, int | None] = {}  # The number of parameters, if it takes any.
        code = []
        inside = False
        for line in cxx(root, "-E", "-dD", "-", stdin=f'#include "{PROBE}"').splitlines():
            if marker := re.match(r'# \d+ "(.*)"', line):
                inside = Path(marker[1]).parent.name == "dat2"
            elif inside and (macro := re.match(r"#define (\w+)(\(.*?\))?", line)):
                self.macros[macro[1]] = len(words(macro[2])) if macro[2] else None
            elif inside:
                code.append(line)
        self.code = "\n".join(code)


class Listing:
    """The list, as a C++ program over the macros of probe.h."""

    INLINE_FUNCTION = re.compile(r"^static __inline__ \w+\s+(\w+).*?^\}", re.S | re.M)

    def __init__(self, headers: Headers) -> None:
        self.entries: list[str] = []
        self.functions: list[str] = []
        self.table: list[str] = []
        for name in self.INLINE_FUNCTION.findall(headers.code):
            self.entries.append(f"FUNCTION({name})")
        self.declarations = self.INLINE_FUNCTION.sub("", headers.code)
        text = re.sub(r'extern "C"\s*\{|(?<=;)\s*\}(?=\s*(extern|typedef|$))', "",
                      self.declarations)
        for declaration in split_declarations(" ".join(text.split())):
            self.add_declaration(declaration)
        self.add_macros(headers)
        for code in ("0", "1", "2", "3"):
            self.entries.append(f"MESSAGE(dat_strerror_ext_status, {code})")
        for code in ("DAT_SUCCESS", "DAT_ABORT", "DAT_IB_ERR", "DAT_IB_COLLECTIVE_ERR"):
            self.entries.append(f"MESSAGE(dat_strerror_extension, {code})")

    def add_declaration(self, text: str) -> None:
        if match := re.fullmatch(r"(?:typedef )?(enum|struct|union) (\w+) ?\{(.*)\} ?(\w*)", text):
            kind, tag, body, alias = match.groups()
            self.entries += [f"TYPE({name})" for name in (f"{kind} {tag}", alias) if name]
            if kind == "enum":
                items = (item for item in body.split(",") if item.strip())
                self.entries += [f"VALUE({words(item)[0]})" for item in items]
            else:
                fields = list(field_names(body))
                self.entries += [f"FIELD({kind} {tag}, {name})" for name in fields]
                if tag == "dat_provider":
                    self.table = fields
        elif match := re.fullmatch(r"typedef (?:\w+ ?\( ?\* ?(\w+)\).*|[\w *]+\b(\w+))", text):
            self.entries.append(f"TYPE({match[1] or match[2]})")
        elif match := re.fullmatch(r"extern \w+ (\w+) ?\(.*\)", text):
            self.functions.append(match[1])
            self.entries.append(f"FUNCTION({match[1]})")
        else:
            raise ValueError(f"cannot parse: {text}")

    def add_macros(self, headers: Headers) -> None:
        plain = [name for name, arity in headers.macros.items() if arity is None]
        source = f'#include "{PROBE}"\n' + "".join(f"@{name}\n" for name in plain)
        output = cxx(headers.root, "-E", "-P", "-", stdin=source)
        expansions = dict(zip(plain, output.split("@")[-len(plain):]))

        for name, arity in headers.macros.items():
            arity, meant = REPAIRS.get(name, (arity, ""))
            use = f"{name}({', '.join(f'a{i}' for i in range(arity))})" if arity else name
            if meant:
                self.entries.append(f"REPAIRED({use}, {meant})")
            elif name == "DAT_HANDLE_TO_PROVIDER":
                self.entries.append(f'LINE("{name}", probe::print_provider_lookup())')
            elif arity is None and re.fullmatch(r"([A-Za-z_]\w*)?", expansions[name].strip()):
                self.entries.append(f"SPELLING({name})")
            else:
                self.entries.append(f"VALUE({use})")

    def program(self) -> str:
        return "\n".join([
            f'#include "{PROBE}"',
            "// These conflict with a declaration that lacks C linkage.",
            *(f'extern "C" decltype({name}) {name};' for name in self.functions),
            "DAT_RETURN dat_strerror(DAT_RETURN code, const char** major, const char** minor) {",
            '    *major = minor ? "from the core, with a minor" : "from the core";',
            "    return code;",
            "}",
            "struct Table {",
            *(f'    probe::Recorder {name}{{"{name}"}};' for name in self.table),
            "} table;",
            "#undef DAT_HANDLE_TO_PROVIDER",
            "#define DAT_HANDLE_TO_PROVIDER(handle) (probe::print_value(handle), &table)",
            '#define dat_extension_op(...) probe::Recorder{"dat_extension_op"}(__VA_ARGS__)',
            '#define dat_ia_openv(...) probe::Recorder{"dat_ia_openv"}(__VA_ARGS__)',
            *(f"const probe::Arg a{i}{{{i}}};" for i in range(12)),
            "int main() {",
            *(f"    {entry};" for entry in self.entries),
            "}\n",
        ])

    def output(self, root: Path) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            binary = Path(folder, "probe")
            cxx(root, "-o", binary, "-", stdin=self.program())
            return run(*os.environ.get("DAT_TEST_EMULATOR", "").split(), binary).splitlines()


class AbiTest(unittest.TestCase):
    reference: Headers
    listing: Listing

    @classmethod
    def setUpClass(cls) -> None:
        assert (REFERENCE / "dat2/udat.h").exists(), "install libdapl-dev, the reference"
        cls.reference = Headers(REFERENCE)
        cls.listing = Listing(cls.reference)

    def test_both_sets_give_the_same_output(self) -> None:
        expected, actual = self.listing.output(REFERENCE), self.listing.output(OURS)
        self.assertEqual(len(expected), len(self.listing.entries))
        diff = difflib.unified_diff(expected, actual, "reference", "ours", n=0, lineterm="")
        self.assertTrue(expected == actual, "\n" + "\n".join(diff))

    def test_each_side_reads_all_of_its_own_set_and_none_of_the_other(self) -> None:
        names = [path.name for path in (REFERENCE / "dat2").iterdir()]
        for root in (REFERENCE, OURS):
            read = files_read(root, self.listing.program())
            self.assertEqual({path for path in read if path.parent.name == "dat2"},
                             {root / "dat2" / name for name in names})

    def test_the_list_has_every_name_in_the_reference(self) -> None:
        names = set(words(self.listing.declarations)) | set(self.reference.macros)
        listed = set(words(" ".join(self.listing.entries)))
        self.assertEqual(names - listed - FOREIGN_WORDS, set())

    def test_we_define_no_macro_of_our_own(self) -> None:
        self.assertEqual(set(Headers(OURS).macros), set(self.reference.macros))

    def test_programs_get_the_same_system_headers(self) -> None:
        for source in ("#include <dat2/udat.h>",
                       "#include <dat2/udat.h>\n#include <dat2/dat_registry.h>"):
            missing = files_read(REFERENCE, source) - files_read(OURS, source)
            self.assertEqual({path for path in missing if path.parent.name != "dat2"}, set())


if __name__ == "__main__":
    if sys.argv[1:] == ["--list"]:
        print(Listing(Headers(REFERENCE)).program(), end="")
    else:
        unittest.main()
