"""Lists what programs compile and link against, as facts that a later release must keep.

Each fact has a name, such as `struct dat_event.evd_handle`, and a value. The compiler is the
only reader of the headers: types come from its debugging information, and constants from a program
that prints them.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

Facts = dict[str, str]

TAGS = {"structure_type": "struct", "union_type": "union", "enumeration_type": "enum"}

# What runs the compiler's programs, if this processor cannot.
EMULATOR = os.environ.get("DAT_TEST_EMULATOR", "").split()


def run(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def library_facts(library: Path) -> Facts:
    """Its soname, and each public symbol that it defines, with its version."""
    soname = re.findall(r"soname: \[(.*)\]", run("readelf", "-d", library))
    facts = {"soname": " ".join(soname)}
    for line in run("nm", "-D", "--defined-only", "--with-symbol-versions", library).splitlines():
        _, kind, name = line.split()
        if kind != "A" and not name.endswith("@DAPPLE_PRIVATE"):
            # A version may stop being the default, so long as old programs still find it.
            facts["symbol " + name.replace("@@", "@")] = "function" if kind in "TWi" else "data"
    return facts


@dataclass
class Entry:
    """One of DWARF's debugging information entries."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")


class Types:
    """The declarations in an object file."""

    def __init__(self, object_file: Path) -> None:
        self.entries: dict[int, Entry] = {}
        parents: list[Entry] = []
        for line in run("readelf", "--debug-dump=info", object_file).splitlines():
            if start := re.match(r" <(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)", line):
                entry = self.entries[int(start[2], 16)] = Entry(start[3])
                del parents[int(start[1]):]
                if parents:
                    parents[-1].children.append(entry)
                parents.append(entry)
            elif pair := re.match(r" +<\w+> +DW_AT_(\w+) *: (?:\(indirect.*?\): )?(.*)", line):
                parents[-1].attributes[pair[1]] = pair[2].strip()
        self.declarations = parents[0].children if parents else []

    def type_of(self, entry: Entry) -> Entry | None:
        reference = entry.attributes.get("type")
        return self.entries[int(reference.strip("<>"), 16)] if reference else None

    def spell(self, entry: Entry | None) -> str:
        """Reads from left to right: `char const*` is a pointer, and `int(char)*` one to code."""
        if entry is None:
            return "void"
        if entry.tag in TAGS:
            return f"{TAGS[entry.tag]} {entry.name}".strip()
        # DAT's typedefs are facts of their own. The C library's could be swapped harmlessly.
        if entry.tag == "base_type" or entry.name.startswith(("DAT_", "DAPPLE_", "dapple_")):
            return entry.name
        inner = self.spell(self.type_of(entry))
        if entry.tag == "array_type":
            bounds = (child.attributes.get("upper_bound", "-1") for child in entry.children)
            return inner + "".join(f"[{int(bound, 0) + 1}]" for bound in bounds)
        if entry.tag == "subroutine_type":
            parameters = (self.spell(self.type_of(x)) if x.tag == "formal_parameter" else "..."
                          for x in entry.children)
            return f"{inner}({', '.join(parameters)})"
        return inner + {"typedef": "", "pointer_type": "*", "const_type": " const",
                        "volatile_type": " volatile", "restrict_type": ""}[entry.tag]

    def layout(self, name: str, entry: Entry | None) -> Iterator[tuple[str, str]]:
        if entry is None or entry.tag not in TAGS or "byte_size" not in entry.attributes:
            return
        aligned = f", aligned {x}" if (x := entry.attributes.get("alignment")) else ""
        size = f"{int(entry.attributes['byte_size'], 0)} bytes"
        # A struct of Dapple's own that begins with its size is made to grow at its end.
        if "dapple_" in name and entry.children[0].name == "size":
            size = "any size"
        yield name, size + aligned
        for member in entry.children:
            if member.tag == "member":
                place = "".join(f", {key} {member.attributes[key]}"
                                for key in ("data_bit_offset", "bit_size")
                                if key in member.attributes)
                offset = int(member.attributes.get("data_member_location", "0"), 0)
                kind = self.type_of(member)
                path = f"{name}.{member.name or offset}"
                yield path, f"{self.spell(kind)} at {offset}{place}"
                if kind and not kind.name:
                    yield from self.layout(f"{path}[]", kind)

    def facts(self) -> Iterator[tuple[str, str]]:
        for entry in self.declarations:
            kind = self.type_of(entry)
            if entry.tag == "enumeration_type":
                yield from ((x.name, str(int(x.attributes["const_value"], 0)))
                            for x in entry.children)
            if entry.tag in TAGS and entry.name:
                yield from self.layout(self.spell(entry), entry)
            elif entry.tag == "typedef":
                yield f"typedef {entry.name}", self.spell(kind)
                if kind and not kind.name:
                    yield from self.layout(entry.name, kind)
            elif entry.tag == "variable" and entry.name.startswith("address_of_") and kind:
                yield entry.name.replace("address_of_", "function "), self.spell(self.type_of(kind))


class Unit:
    """A C file that includes some headers and nothing else."""

    def __init__(self, include: Path, headers: list[str]) -> None:
        self.compiler: list[str | Path] = ["gcc", "-std=gnu17", "-w", "-I", include, "-x", "c"]
        self.source = "".join(f"#include <{name}>\n" for name in headers)

    def compile(self, code: str, *options: str | Path) -> str:
        return run(*self.compiler, *options, "-", stdin=self.source + code)

    def macros(self) -> dict[str, str]:
        """Each macro's parameter list, which is empty for a plain one."""
        return dict(re.findall(r"^#define (\w+)(\(.*?\))?", self.compile("", "-E", "-dM"), re.M))

    def functions(self, folder: Path) -> set[str]:
        self.compile("", "-fsyntax-only", "-aux-info", folder / "prototypes")
        return set(re.findall(r"\*/ .*?(\w+) \(", (folder / "prototypes").read_text()))

    def declarations(self, functions: set[str], folder: Path) -> Facts:
        code = "".join(f"#undef {x}\n__typeof__({x})* address_of_{x};\n" for x in functions)
        self.compile(code, "-c", "-g", "-fno-eliminate-unused-debug-types", "-o", folder / "unit.o")
        return dict(Types(folder / "unit.o").facts())

    def expansions(self, uses: list[str]) -> list[str]:
        text = self.compile("".join(f"@{use}\n" for use in uses), "-E", "-P")
        return [" ".join(part.split()) for part in text.split("@")[1:]]

    def values(self, constants: list[str], folder: Path) -> list[str]:
        code = ["#include <stdio.h>", "int main(void) {"]
        for name in constants:
            # The machine is little-endian, so this prints a number as it is written.
            code += [f"{{ const __typeof__({name}) value = {name};", 'printf("0x");',
                     "for (int i = sizeof value; i--;)",
                     'printf("%02x", ((const unsigned char*)&value)[i]); puts(""); }']
        self.compile("\n".join([*code, "}"]), "-o", folder / "values")
        return run(*EMULATOR, folder / "values").splitlines()


def macro_facts(unit: Unit, macros: dict[str, str], known: Facts, folder: Path) -> Facts:
    facts = {}
    constants = []
    plain = [name for name, parameters in macros.items() if not parameters]
    for name, text in zip(plain, unit.expansions(plain), strict=True):
        if text in known or not re.fullmatch(r'([A-Za-z_]\w*|".*")?', text):
            constants.append(name)
        elif text or not re.fullmatch(r"\w+_H_?", name):  # An include guard is no interface.
            facts[name] = text or "defined"
    facts |= zip(constants, unit.values(constants, folder), strict=True)
    for name, parameters in macros.items():
        if parameters:
            facts[name] = f"macro of {len(re.findall(r'[^(,)]+', parameters))}"
    return facts


def header_facts(include: Path, subfolder: str) -> Facts:
    """What the headers in include/subfolder declare, less what they get from other headers."""
    paths = sorted((include / subfolder).glob("*.h"))
    included = {name for path in paths
                for name in re.findall(r"^# *include <(.*)>", path.read_text(), re.M)}
    foreign = sorted(name for name in included if not name.startswith(subfolder + "/"))
    theirs = Unit(include, foreign)
    ours = Unit(include, [*foreign, *(f"{subfolder}/{path.name}" for path in paths)])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        declared = ours.declarations(ours.functions(folder) - theirs.functions(folder), folder)
        given, given_macros = theirs.declarations(set(), folder), theirs.macros()
        macros = {name: x for name, x in ours.macros().items() if name not in given_macros}
        facts = {name: value for name, value in declared.items() if name not in given}
        return facts | {f"#define {name}": value for name, value
                        in sorted(macro_facts(ours, macros, declared, folder).items())}
