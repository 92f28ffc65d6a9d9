"""The DPDK and kernel engines, beside testpmd and iperf3."""

import json
import re
import time
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from comparison import Run, Runs, interleave
from sandbox import (
    BUILD, CROSSTALK, SECONDS, Agent, Background, BenchError, Host, Sandbox, figures_of, run,
    sandbox,
)

FRAME_BYTES = 1514
PAYLOAD_BYTES = 1448
IPERF_FLAGS = ["-l 1M -Z", "-l 128K -Z", "-l 1M -Z -P 4"]
TESTPMD_FLAGS = ["--burst=32", "--burst=64"]


def memif(role: str, mtu: int = 1500) -> str:
    """The receiver copies each frame from the sender's own buffers, as a NIC would."""
    jumbo = ",bsize=16384,rsize=8" if mtu > 1500 else ""  # A longer ring would outgrow the cache.
    sharing = ",zero-copy=yes" if role == "client" else ""
    return f"net_memif0,role={role},socket=/bench{jumbo}{sharing}"


def memif_agents(
    box: Sandbox, mtu: int = 1500, spin: bool = True
) -> AbstractContextManager[list[Agent]]:
    """memif's socket belongs to one namespace, so both agents are in the sender's."""
    return box.agents([box.sender, box.sender], *(
        ["--dpdk-port", memif(role, mtu), "--dpdk-address", f"198.18.1.{host.cpu + 1}/16",
         "--dpdk-mtu", mtu, *(["--cores", host.cpu] if spin else [])]
        for role, host in (("client", box.sender), ("server", box.receiver))
    ))


def goodput(box: Sandbox, agents: list[Agent], *settings: str) -> float:
    output = run(box.crosstalk(agents, "shuffle.toml", *settings))
    return float(figures_of(output)["goodput_Gbps"])


def testpmd(box: Sandbox, flags: str) -> float:
    def command(core: Host, role: str, mode: str) -> list[object]:
        return [
            *box.sender.command("env", f"RUNTIME_DIRECTORY={box.folder}", "stdbuf", "-oL"),
            "dpdk-testpmd", "--lcores", f"0@{core.cpu},1@{core.cpu}", "--no-huge", "-m", 256,
            "--single-file-segments", "--no-pci", "--no-shconf", "--no-telemetry",
            "--vdev", memif(role), "--",
            f"--forward-mode={mode}", f"--txpkts={FRAME_BYTES}", "--total-num-mbufs=4096",
            "--stats-period=1", flags,
        ]

    with Background(command(box.receiver, "server", "rxonly")) as receiver:
        receiver.read_until("Rx-pps:")
        with Background(command(box.sender, "client", "txonly")):
            rates: list[int] = []
            for _ in range(20):
                receiver.read_until("Rx-pps:")
                packets, bits = map(int, re.findall(r"\d+", receiver.read_until("\n")))
                if packets and abs(bits / 8 / packets - FRAME_BYTES) > 10:
                    raise BenchError("testpmd sent frames of another size")
                rates += [packets] if packets else []
                if len(rates) > SECONDS + 1:
                    return mean(rates[2:]) / 1e6  # The first second is partial, the next warm-up.
    raise BenchError("testpmd received nothing")


def iperf(box: Sandbox, flags: str) -> float:
    serving = box.receiver.pinned("iperf3", "--server", "--one-off", "--forceflush")
    with Background(serving) as server:
        server.read_until("listening")
        report = json.loads(run(box.sender.pinned(
            "iperf3", "--client", box.receiver.address, "--json", "--congestion", "cubic",
            "--omit", 1, "--time", SECONDS, *flags.split(),
        )))
    return float(report["end"]["sum_received"]["bits_per_second"]) / 1e9


def iperfs(box: Sandbox) -> dict[str, Run]:
    return {f"iperf3 {flags}": partial(iperf, box, flags) for flags in IPERF_FLAGS}


def beside_testpmd() -> Runs:
    with sandbox() as box, memif_agents(box) as agents:
        return interleave(
            lambda: goodput(box, agents) * 1e3 / 8 / PAYLOAD_BYTES,  # Data alone, without ACKs.
            {f"testpmd {flags}": partial(testpmd, box, flags) for flags in TESTPMD_FLAGS},
        )


def dpdk_beside_iperf(mtu: int) -> Runs:
    with sandbox(mtu) as box, memif_agents(box, mtu) as agents:
        return interleave(partial(goodput, box, agents), iperfs(box))


def many_connections() -> Runs:
    with sandbox() as box, memif_agents(box) as agents:
        many, few = (partial(goodput, box, agents, f"etl.connections={n}") for n in (10_000, 100))
        return interleave(many, {"itself, with 100": few})


def kernel_beside_iperf() -> Runs:
    with sandbox() as box, box.agents([box.sender, box.receiver]) as agents:
        return interleave(partial(goodput, box, agents, "etl.engine=kernel"), iperfs(box))


def paced() -> Runs:
    asked = 10.0
    with sandbox() as box, memif_agents(box) as agents:
        return interleave(partial(goodput, box, agents, f"etl.rate={asked}G", "etl.burst=256MiB"),
                          {"the rate asked for": lambda: asked})


def mixed_engines(*before: object, repeats: int = 3) -> Runs:
    """Three hosts of the lab shuffle at full speed, two over DPDK and one over the kernel."""
    def share_of_ceiling() -> float:
        with TemporaryDirectory() as folder:
            return float(figures_of(run([
                BUILD / "crosstalk-lab", "--light", "--", *before, CROSSTALK, "run",
                Path(__file__).with_name("mixed.toml"), "--json", "--out", f"{folder}/run",
            ]))["ceiling_share"])

    return interleave(share_of_ceiling, {}, repeats)


def mixed_engines_with_back_pressure() -> Runs:
    """Each interface is also shaped within its host, so that its queue holds back the sender."""
    return mixed_engines("sh", "-ec", """
        for host in h1 h2 h3; do for port in eth0 dpdk0; do
          crosstalk-lab exec $host -- tc qdisc replace dev $port root \\
            tbf rate 20mbit burst 11000 overhead 24 limit 2000000
        done; done; exec "$@"
        """, "sh", repeats=1)


def peak_mebibytes(process_id: int) -> float:
    """Returns the peak memory of a process and its children, or zero if it has exited."""
    try:
        children = Path(f"/proc/{process_id}/task/{process_id}/children").read_text().split()
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process_id}/status").read_text())
    except OSError:
        return 0
    return (int(found[1]) / 1024 if found else 0) + sum(map(peak_mebibytes, map(int, children)))


def agent_memory(box: Sandbox, *settings: str) -> float:
    with memif_agents(box, spin=False) as agents:
        with Background(box.crosstalk(agents, "both.toml", *settings)) as controller:
            peak = 0.0
            deadline = time.monotonic() + 300
            while controller.process.poll() is None and time.monotonic() < deadline:
                peak = max(peak, peak_mebibytes(agents[0].process_id))
                time.sleep(0.02)
            if controller.process.returncode != 0:
                raise BenchError(controller.read_until("error:") + controller.unread)
    return peak


def memory() -> Runs:
    """The longer run has both longer phases and more of them."""
    with sandbox() as box:
        short = partial(agent_memory, box, "plan.rounds=2", "plan.phase=300ms")
        long = partial(agent_memory, box, "plan.rounds=8", "plan.phase=900ms")
        return interleave(long, {"itself, a tenth as long": short}, repeats=1)
