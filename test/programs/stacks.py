"""The combinations of registry and provider that a program can be run on."""

import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Optional

DEBIAN_LIBS = Path("/usr/lib/x86_64-linux-gnu")
REGISTRY = "libdat2.so.2"
PROVIDER = "libdapple.so.2"
OFA_PROVIDER = "libdaplofa.so.2"
RENAMED_PROVIDER = "libdaplcopy.so.2"
CONF_IA = "from-conf"
VETH_LINK = "wire"  # as test/iwarp/two_hosts calls it


@dataclass(frozen=True)
class Build:
    """Dapple's two libraries."""

    registry: Path
    provider: Path

    @property
    def results(self) -> Path:
        """Bazel's folder, which also has the tests' own programs."""
        return self.provider.parents[2]


@dataclass(frozen=True)
class Stack:
    ia: str
    our_registry: bool = True
    # The library and the parameters of a dat.conf line for this IA, if it needs one.
    conf: Optional[tuple[str, str]] = None
    # The provider that must be loaded. None leaves it to our registry, but rules out others.
    provider: Optional[str] = None
    # Where Dapple's TCP goes, and whether it asks for CRCs.
    interface: str = "lo"
    crc: bool = False
    # With a LID, the guest's port is shown as InfiniBand's.
    lid: Optional[int] = None
    requires_grh: bool = False

    def environment(self, build: Build, folder: Path) -> dict[str, str]:
        """Lays out the libraries and dat.conf in folder."""
        folder.mkdir(exist_ok=True)
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("DAT_", "LD_")) and name != "DAPPLE_ADAPTER"
        }
        env["LD_LIBRARY_PATH"] = str(folder)
        env["DAPPLE_TCP_INTERFACE"] = self.interface
        if self.crc:
            env["DAPPLE_TCP_CRC"] = "1"
        if self.lid:
            env["LD_PRELOAD"] = str(build.results / "test/infiniband/rig.so")
            env |= {"DAT_TEST_LID": str(self.lid), "DAT_TEST_GRH": str(int(self.requires_grh))}
            # dtestx -u frees everything right behind its last sends.
            env["DAT_TEST_LINGER_MS"] = "0" if self.our_registry else "30"
        if self.our_registry:
            (folder / REGISTRY).symlink_to(build.registry)
        if self.our_registry or self.provider == PROVIDER:
            (folder / PROVIDER).symlink_to(build.provider)
        if self.provider == RENAMED_PROVIDER:
            shutil.copy(DEBIAN_LIBS / OFA_PROVIDER, folder / RENAMED_PROVIDER)
        if self.conf:
            library, parameters = self.conf
            version = "dapple.2.0" if library == PROVIDER else "dapl.2.0"
            (folder / "dat.conf").write_text(
                f'{self.ia} u2.0 nonthreadsafe default {library} {version} "{parameters}" ""\n'
            )
            env["DAT_OVERRIDE"] = str(folder / "dat.conf")
        return env

    def check_loaded(self, build: Build, loader_log: str) -> list[str]:
        """Faults in what the dynamic loader says it loaded."""
        paths = [Path(path) for path in re.findall(r"calling init: (.+)", loader_log)]
        faults = []
        wanted = (build.registry if self.our_registry else DEBIAN_LIBS / REGISTRY).resolve()
        registries = {path.resolve() for path in paths if path.name.startswith("libdat2")}
        if registries != {wanted}:
            faults.append(f"loaded {sorted(map(str, registries))} and not just {wanted}")
        providers = {path.name for path in paths if re.match("libdapp?l", path.name)}
        if self.our_registry:
            providers.discard(PROVIDER)
        if providers != ({self.provider} if self.provider else set()):
            faults.append(f"loaded the providers {sorted(providers)}, expected {self.provider}")
        return faults


def old_line(link: str) -> Stack:
    return Stack(CONF_IA, True, (OFA_PROVIDER, f"{link} 0"))


def ofa(link: str) -> Stack:
    return Stack(CONF_IA, False, (OFA_PROVIDER, f"{link} 0"), OFA_PROVIDER)


SHM = Stack("dapple-shm")
SHM_FROM_CONF = Stack(CONF_IA, True, (PROVIDER, "dapple-shm"))
SHM_UNDER_OFA_REGISTRY = Stack(CONF_IA, False, SHM_FROM_CONF.conf, PROVIDER)
TCP = Stack("dapple-tcp")
TCP_ON_VETH = Stack("dapple-tcp", interface=VETH_LINK)
TCP_WITH_CRC = Stack("dapple-tcp", interface=VETH_LINK, crc=True)
TCP_IN_GUEST = Stack(CONF_IA, True, (PROVIDER, "dapple-tcp"), interface="rdma0")
BEST = Stack("dapple")
BEST_ON_VETH = Stack("dapple", interface=VETH_LINK)
RXE = Stack("dapple-rxe0-1")
OFA = ofa("rdma0")
THIRD_PARTY = Stack(CONF_IA, True, (RENAMED_PROVIDER, "rdma0 0"), RENAMED_PROVIDER)
OLD_OFA_LINE = old_line("rdma0")
OLD_SCM_LINE = Stack(CONF_IA, True, ("libdaploscm.so.2", "rxe0 1"))
OFA_SCM = Stack(CONF_IA, False, OLD_SCM_LINE.conf, "libdaploscm.so.2")
OLD_UCM_LINE = Stack(CONF_IA, True, ("libdaploucm.so.2", "rxe0 1"), lid=7)
OFA_UCM = Stack(CONF_IA, False, OLD_UCM_LINE.conf, "libdaploucm.so.2", lid=8)
OTHER_UCM_LINE = replace(OLD_UCM_LINE, lid=8)
# The programs do not pass on a GID, so with a global route both ends are on one port.
GLOBAL_UCM_LINE = replace(OLD_UCM_LINE, requires_grh=True)
SCM_LINE_BY_LID = replace(OLD_SCM_LINE, lid=7)
OFA_SCM_BY_LID = replace(OFA_SCM, lid=8)
