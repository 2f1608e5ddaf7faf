"""Run every benchmark, one after another: `python -m benchmarks`."""

import subprocess
import sys

from benchmarks.harness import ROOT

SPEED = [
    "matrix",
    "two_threads",
    "ising",
    "heatflow",
    "resampling",
    "reading",
    "reports",
    "sampler",
    "workers",
]
SERVICE = ["service_load", "service_faults", "service_fuzz"]
ACCURACY = [
    "ising_accuracy",
    "heatflow_quality",
    "resampling_calibration",
    "incoherence",
    "recovery",
    "curves",
]

for name in [*SPEED, *SERVICE, *ACCURACY]:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], cwd=ROOT, check=True)
