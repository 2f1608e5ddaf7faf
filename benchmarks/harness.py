"""What the benchmarks share: timing, the peers' environment, and writing tables into the docs."""

import os
import platform
import re
import subprocess
import sys
import time
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SPINFLOW_TEST_DATA", ROOT.parent / "shared" / "data"))
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def best_time(work, repeats=5, patience=3.0):
    """Return the fastest run's seconds and the last outcome. Repeats stop after `patience` seconds."""
    seconds = []
    while len(seconds) < repeats and sum(seconds) < patience:
        start = time.perf_counter()
        outcome = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), outcome


def chosen(*sections):
    """The functions that the command line names, or else all."""
    by_name = {section.__name__: section for section in sections}
    return [by_name[name] for name in sys.argv[1:] or by_name]


def thread_environment(threads):
    """The environment that holds a peer's process to this many threads."""
    return os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))


def peer_python():
    """The interpreter that has adelie and skglm, installed on first use. adelie needs NumPy 1."""
    folder = ROOT / ".venv-peers"
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        venv.create(folder, clear=True)
        lock = ROOT / "benchmarks" / "peers.lock"
        subprocess.run([sys.executable, "-m", "uv", "pip", "sync", "-q", "-p", python, lock], check=True)
        (folder / "ready").touch()
    return python


def machine():
    """The processor, for the line under a table."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}"


def publish(page, section, rows):
    """Print rows (dicts of text) as a table, and put it between the section's markers in docs/`page`.

    The markers are `<!-- section -->` and `<!-- /section -->`.
    """
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    print(table, flush=True)
    path = ROOT / "docs" / page
    opening, closing = f"<!-- {section} -->", f"<!-- /{section} -->"
    before, rest = path.read_text().split(opening)
    after = rest.split(closing)[1]
    path.write_text(f"{before}{opening}\n{table}\n\nMeasured on {machine()}.\n{closing}{after}")
