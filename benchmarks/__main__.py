"""``python -m benchmarks [SECTION...]``: measure, print, and rewrite the tables of docs/performance.md."""

import argparse
import os
import platform
import re
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks import calls, commands, gpu, peers
from benchmarks.measuring import ROOT, Session
from dephase.results.summary import Table

SECTIONS = {
    "runs": commands.runs,
    "others": commands.others,
    "analyses": calls.analyses,
    "likelihoods": calls.likelihoods,
    "waveforms": calls.waveforms,
    "inputs": commands.inputs,
    "vetting": commands.vetting,
    "each": commands.each,
    "populations": commands.populations,
    "files": commands.files,
    "scaling": commands.scaling,
}
#: These run a peer to the end, which takes up to an hour each. Only full mode includes them unasked.
PEERS = {"cogwheel": peers.cogwheel, "bilby": peers.bilby, "lisabeta": peers.lisabeta, "gwfast": peers.gwfast}
PAGE = ROOT / "docs" / "performance.md"


def machine() -> str:
    """The processor, the cores in use and the versions that decide a timing."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", "numpy"))
    cores = len(os.sched_getaffinity(0))
    processor = model[1] if model else platform.machine()
    return f"{processor}, {cores} core{'s' * (cores > 1)}; Python {platform.python_version()}, {versions}"


def markdown(table: Table, origin: str) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.cells()]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([table.caption, "", *lines, "", origin])


def rewritten(page: str, section: str, text: str) -> str:
    """The page with ``text`` between a section's two markers."""
    start, end = f"<!-- benchmark: {section} -->", f"<!-- end: {section} -->"
    if page.count(start) != 1 or page.count(end) != 1:
        raise ValueError(f"{PAGE} needs the markers {start} and {end}, once each")
    return f"{page.partition(start)[0]}{start}\n{text}\n{end}{page.partition(end)[2]}"


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description="Time dephase beside its peers, on Linux. Keep the machine otherwise idle."
    )
    known = SECTIONS | PEERS | {"gpu": gpu.gpu}
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(known))
    parser.add_argument("--full", action="store_true", help="run the peers to the end and repeat each command: hours")
    parser.add_argument("--print-only", action="store_true", help="leave docs/performance.md as it is")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(known):
        parser.error(f"there is no section {min(unknown)!r}; the sections are {', '.join(known)}")
    # The command sets this for itself. The peers and the calls in a warm process get the same.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(options.full, Path(scratch))
        for name in options.sections or (SECTIONS | PEERS if options.full else SECTIONS):
            origin = f"`python -m benchmarks {name}{' --full' * options.full}` on {machine()}."
            text = markdown(known[name](session), origin)
            print(f"\n{text}\n", flush=True)
            if not options.print_only:
                PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8"), name, text), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
