"""An estimate of `broadcast`'s cycles on ARM cores, with no board: qemu counts, and llvm-mca prices.

    python benchmarks/arm.py [--write] [LLVM_MCA]

It needs Debian's gcc-aarch64-linux-gnu and qemu-user, and llvm-mca 19 or later.
"""

import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from c_library import build
from dataset import RATE, as_stereo, spliced_speech
from report import ARGUMENTS, figure, publish, table

MCA = ARGUMENTS[0] if ARGUMENTS else "llvm-mca-19"
SKIPPED, COUNTED = 4, 16  # seconds of audio
# Each core's name in llvm-mca, its build, and a usual clock in GHz. The Neoverse N1 is the A76's server twin, and the
# only one of the two with a model of its own.
CORES = {
    "Cortex-A53": ("cortex-a53", "baseline", 1.2),
    "Cortex-A55": ("cortex-a55", "dotprod", 1.8),
    "Cortex-A76": ("neoverse-n1", "dotprod", 2.4),
}
EMULATED = {"baseline": "cortex-a53", "dotprod": "neoverse-n1"}  # on which the library picks each build
STAGES = {"Resampling": "polyphase|downmix", "Front end": "spectrum", "Encoder": "dense|encoder", "The rest": ""}
CROSS_FILE = """[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""


def output(*command: object, **options: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, **options).stdout.decode()


def count_blocks(program: Path, isa: str, samples: bytes) -> Counter[tuple[int, int]]:
    """How often each straight run of instructions, from its first address to its last, is executed."""
    log = program.with_name("log")
    tracing = "qemu-aarch64", "-cpu", EMULATED[isa], "-d", "in_asm,exec,nochain", "-D", log
    output(*tracing, program, 48000, 2, input=samples)
    counts, ends, start = Counter[int](), {}, None
    with open(log) as lines:
        for line in lines:
            if line.startswith("Trace"):
                counts[int(line.split("/")[1], 16)] += 1
                start = None
            elif line.startswith("0x"):
                address = int(line.partition(":")[0], 16)
                start = start or address
                ends[start] = address
    return Counter({(start, ends[start]): count for start, count in counts.items()})


def disassemble(program: Path) -> dict[int, tuple[str, str]]:
    """Each address's function and instruction. Jumps lose their targets, and calls and returns count as jumps."""
    found, function = {}, ""
    for line in output("aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", program).splitlines():
        if line.endswith(">:"):
            function = line
        elif parts := re.fullmatch(r" *(\w+):\t(.*?)(//.*)?", line):
            text = re.sub(r"\w+ <.*>", "here", parts[2])
            found[int(parts[1], 16)] = function, "b here" if re.match(r"blr?\t|ret", text) else text
    return found


def price(blocks: list[tuple[int, int]], code: dict[int, tuple[str, str]], cpu: str) -> list[float]:
    """The cycles of each block, when it is repeated."""
    regions = (
        "# LLVM-MCA-BEGIN\n" + "".join(f"{code[at][1]}\n" for at in range(first, last + 4, 4)) + "# LLVM-MCA-END\n"
        for first, last in blocks
    )
    options = "-mtriple=aarch64", f"-mcpu={cpu}", "-iterations=20", "-json", "-all-views=false", "-summary-view"
    options += ("-skip-unsupported-instructions=lack-sched",)  # the few atomics that lock standard input
    report = json.loads(output(MCA, *options, input=("here:\n" + "".join(regions)).encode()))
    return [region["SummaryView"]["TotalCycles"] / 20 for region in report["CodeRegions"]]


def main() -> None:
    samples, rows = as_stereo(spliced_speech()[: (SKIPPED + COUNTED) * RATE]), []
    with tempfile.TemporaryDirectory() as folder:
        work, root = Path(folder), Path(__file__).parents[1]
        (work / "cross").write_text(CROSS_FILE)
        library, program = build(work / "build", ["--cross-file", work / "cross"]) / "libubmfast.a", work / "listen"
        sources = f"-I{root / 'src/library'}", root / "examples/listen.c", library
        output("aarch64-linux-gnu-gcc", "-O2", "-static", *sources, "-lm", "-o", program)
        code = disassemble(program)
        counts = {
            isa: count_blocks(program, isa, samples.tobytes())
            - count_blocks(program, isa, samples[: SKIPPED * 48000].tobytes())
            for isa in EMULATED
        }
    for name, (cpu, isa, clock) in CORES.items():
        stages, blocks = Counter[str](), [block for block, count in counts[isa].items() if count >= COUNTED]
        for block, cycles in zip(blocks, price(blocks, code, cpu), strict=True):
            stage = next(stage for stage, pattern in STAGES.items() if re.search(pattern, code[block[0]][0]))
            stages[stage] += cycles * counts[isa][block] / COUNTED / 1e6
        load = f"{stages.total() / clock / 10:.2f}% at {clock} GHz"
        rows.append([name, isa, *(figure(stages[stage]) for stage in STAGES), figure(stages.total()), load])
    publish("arm", table(["Million cycles for a second", "Build", *STAGES, "In all", "Share of a core"], rows))


if __name__ == "__main__":
    main()
