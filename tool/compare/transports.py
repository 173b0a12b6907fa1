"""Each way between two processes: how Dapple takes it, and how the other libraries do."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from contenders import WINDOW, Contender, Environment, Rig, bench, bench_rows, per_second
from libraries import Libraries, libfabric, ucx
from row import Peer


@dataclass(frozen=True)
class Transport:
    name: str
    ia: str
    env: Environment
    ucx_env: Environment
    # Settings with which UCX may move long messages faster, each with its name.
    ucx_tunings: Mapping[str, Environment]
    libfabric_endpoints: tuple[tuple[str, str], ...]  # a provider and a type of endpoint

    def latency(self, size: int, options: str = "", column: str = "mean_us") -> Contender:
        return per_second(bench(f"latency --ia={self.ia} --size={size} {options}", column,
                                self.env))

    def latency_after_polls(self, op: str, polls: int, target: str = "spins") -> Contender:
        """A ping-pong with polls before its posts. The time of the polls themselves is left out."""

        def measure(rig: Rig) -> float:
            work = f"latency --ia={self.ia} --size=8 --op={op} --target={target} --polls={polls}"
            row, = bench_rows(rig, work, self.env)
            return 1e6 / (row["mean_us"] - row["polls_us"])

        return measure

    def stream(self, size: int, options: str = "") -> Contender:
        return self.bandwidth(size, f"--window={WINDOW} {options}")

    def bandwidth(self, size: int, options: str) -> Contender:
        return bench(f"bandwidth --ia={self.ia} --size={size} {options}", "messages_per_s",
                     self.env)

    def ucx_peers(self, libraries: Libraries, size: int, *tests: str) -> tuple[Peer, ...]:
        return tuple(Peer(f"{build} {test}", ucx(build, test, size, self.ucx_env))
                     for build in libraries.ucx for test in tests)

    def latency_peers(self, libraries: Libraries, size: int) -> tuple[Peer, ...]:
        return self.ucx_peers(libraries, size, "tag_lat", "ucp_am_lat") + tuple(
            Peer(f"{build} {provider} {endpoint}", libfabric(build, provider, endpoint, size))
            for build in libraries.libfabric for provider, endpoint in self.libfabric_endpoints
            if provider in build.providers)

    def stream_peers(self, libraries: Libraries, size: int) -> tuple[Peer, ...]:
        """libfabric's programs have no stream."""
        return self.ucx_peers(libraries, size, "tag_bw", "ucp_am_bw")

    def tuned_stream_peers(self, libraries: Libraries, size: int) -> tuple[Peer, ...]:
        peers = []
        for tuning, env in self.ucx_tunings.items():
            tuned = replace(self, ucx_env={**self.ucx_env, **env})
            peers += [Peer(f"{peer.name}, {tuning}", peer.measure)
                      for peer in tuned.stream_peers(libraries, size)]
        return tuple(peers)


NO_CMA = {"UCX_TLS": "posix,sysv"}

SHM = Transport("shm", "dapple-shm", {}, {"UCX_TLS": "sm"}, {"no CMA": NO_CMA},
                (("shm", "rdm"), ("sm2", "rdm")))
MAPPED = replace(SHM, name="mapped", env={"DAPPLE_SHM_MAP_REGIONS": "1"})
# Neither library may use process_vm_writev or process_vm_readv.
RINGS = replace(SHM, name="rings", env={"DAPPLE_SHM_DIRECT_COPY": "0"}, ucx_env=NO_CMA,
                ucx_tunings={})
TCP = Transport("tcp", "dapple-tcp", {"DAPPLE_TCP_INTERFACE": "lo"},
                {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"},
                {"64K segments": {"UCX_TCP_TX_SEG_SIZE": "64K"}}, (("tcp", "msg"), ("tcp", "rdm")))
