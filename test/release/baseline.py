"""The files in released/, which hold the facts of interface.py as `NAME = VALUE` lines."""

import re
from pathlib import Path

from interface import Facts, header_facts, library_facts

RELEASED = Path("test/release/released")


def current(include: Path, libraries: list[Path]) -> dict[str, Facts]:
    """Today's facts, under the name of each baseline."""
    folders = sorted({path.parent.name for path in include.glob("*/*.h")})
    return {f"{name}-headers": header_facts(include, name) for name in folders} | {
        library.name: library_facts(library) for library in libraries
    }


def read(folder: Path) -> dict[str, Facts]:
    return {path.stem: dict(line.split(" = ", 1) for line in path.read_text().splitlines())
            for path in sorted(folder.glob("*.txt"))}


def write(folder: Path, baselines: dict[str, Facts]) -> None:
    for name, facts in baselines.items():
        lines = (f"{key} = {value}\n" for key, value in sorted(facts.items()))
        (folder / f"{name}.txt").write_text("".join(lines))


def portable(value: str) -> str:
    """Each processor has its own va_list: x86-64 an array, and aarch64 a struct."""
    return re.sub(r"struct __va_list(_tag(\[1]|\*))?", "va_list", value)


def breaks(released: Facts, now: Facts) -> list[str]:
    """An addition is no break."""
    return [f"{name} was {value}, and is {now.get(name, 'gone')}"
            for name, value in released.items()
            if name not in now or portable(now[name]) != portable(value)]
