"""Schemathesis against a service on loopback: no 5xx, and no answer off its schema."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import publish
from tests.running import Service, environment

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
CSV = b"a,b,y\n" + b"0,0,0\n1,1,1\n" * 40 + b"0,1,1\n1,0,0\n1,1,0\n" * 10


def fuzz(service, folder, *options):
    """Run Schemathesis with the ids of a real dataset and a real fit to draw on, and return its process."""
    fit = service.run("/fit", files={"file": CSV})
    service.http.get("/openapi.json")  # built at the first call, which Schemathesis would not wait for
    variables = environment() | {
        "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("service_fuzz_hooks.py")),
        "FUZZ_JOB": fit["id"],
        "FUZZ_DATASET": fit["request"]["data"]["dataset"],
    }
    command = [str(Path(sys.executable).with_name("schemathesis")), "run", f"{service.url}/openapi.json"]
    command += ["--checks", CHECKS, "--seed", "0", "--no-color", "--suppress-health-check", "all", *options]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=900)


def main():
    with (
        tempfile.TemporaryDirectory() as name,
        Service(Path(name), job_seconds=1, job_memory_mb=1000) as service,
    ):
        outcome = fuzz(
            service, Path(name), "--max-examples", "50", "--continue-on-failure", "--max-time", "240"
        )
        print(outcome.stdout[-8000:])
        crashes = [event for event in service.log() if event["event"] == "unexpected error"]
        print(*{json.dumps([event["error"], event["trace"][-3:]]) for event in crashes}, sep="\n")
    row = {
        "requests": re.search(r"(\d+) generated", outcome.stdout)[1],
        "5xx or off the schema": "none" if outcome.returncode == 0 else "some",
        "jobs that met an internal error": sum("job" in event for event in crashes),
    }
    publish("benchmarks/service.md", "fuzz", [row])
    return outcome.returncode or bool(crashes)


if __name__ == "__main__":
    sys.exit(main())
