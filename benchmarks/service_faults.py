"""Real jobs under random kills: none may be lost or stuck, and each result must equal the undisturbed one."""

import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.harness import publish
from tests.running import Service, alive, until

VICTIMS = ("runner", "worker", "api", "redis", "tree")
PATIENCE = 180  # seconds without an answer, after which a job counts as stuck


def request(number):
    """Mostly fits, with a study that fans out now and then."""
    grid = {"kind": "grid", "rows": 5 + number % 6, "weight": 0.4, "signs": "mixed", "seed": number}
    if number % 50 == 3:
        return "/experiments", {"graphs": [grid], "sample_sizes": [300, 600], "trials": 30, "seed": number}
    simulation = {"model": "ising", "graph": grid, "n_samples": 1000, "seed": number}
    return "/fit", {"data": {"simulate": simulation}, "selection": ("refit", "ebic")[number % 2]}


def persist(http, method, path, **options):
    """Repeat a call until it is answered, as a careful client would."""

    def attempt():
        with suppress(httpx.TransportError):
            answer = http.request(method, path, **options)
            return None if answer.status_code in (429, 503) else [answer]

    return until(attempt, PATIENCE, pause=0.1)[0]


def see_through(http, label, path, body):
    """Submit a job, then wait for it. Once accepted it is never sent again, so a lost job shows as a 404."""
    accepted = persist(http, "POST", path, json=body, headers={"Idempotency-Key": label})
    assert accepted.status_code == 202, accepted.text

    def ended():
        job = persist(http, "GET", accepted.headers["Location"], headers={"Prefer": "wait=10"}).json()
        return job if job["status"] not in ("queued", "running") else None

    return until(ended, PATIENCE)


def kill(service, victim, chance):
    doomed = service.tree() if victim == "tree" else [chance.choice(until(lambda: service.processes(victim)))]
    for process in doomed:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    if victim == "tree":
        service.stop()
        service.start()


def fault_run(service, requests, victims, seed=0):
    """Return the jobs of an undisturbed run, and those of a run with the kills spread through it."""
    chance, ended = random.Random(seed), threading.Semaphore(0)
    with (
        httpx.Client(base_url=service.url, timeout=20, trust_env=False) as http,
        ThreadPoolExecutor(8) as pool,
    ):
        calm = list(
            pool.map(
                lambda number: see_through(http, f"calm {number}", *requests[number]), range(len(requests))
            )
        )
        allowed = threading.Semaphore(0)

        def disturbed(number):
            allowed.acquire(timeout=PATIENCE)
            try:
                return see_through(http, f"storm {number}", *requests[number])
            finally:
                ended.release()

        storm = pool.map(disturbed, range(len(requests)))
        batch = len(requests) // len(victims)
        seen = 0
        for number, victim in enumerate(victims):  # each kill lands in the midst of its own batch of jobs
            allowed.release(batch)
            due = number * batch + chance.randint(1, batch // 2)
            for _ in range(due - seen):
                ended.acquire(timeout=PATIENCE)
            seen = due
            time.sleep(chance.uniform(0, 0.03))
            kill(service, victim, chance)
        allowed.release(len(requests))
        return calm, list(storm)


def long_job(service):
    grid = {"kind": "grid", "rows": 15, "weight": 0.4}
    job = service.submit("/experiments", {"graphs": [grid], "sample_sizes": [5000], "trials": 10_000})
    until(lambda: service.job(job)["progress"] > 0, 60)
    return job


def seconds_until(service, event, job):
    seen, start = len(service.log()), time.monotonic()
    until(lambda: any((each["event"], each.get("job")) == (event, job) for each in service.log()[seen:]), 60)
    return time.monotonic() - start


def recoveries(folder):
    """Time what a user waits for, with the default lease and one worker."""
    with Service(folder, workers=1) as service:
        job, rows = long_job(service), []
        for victim in ("runner", "worker"):
            service.processes(victim)[0].kill()
            name = "the job's process" if victim == "runner" else "its worker"
            rows.append(
                (f"running again after `kill -9` of {name}", seconds_until(service, "step started", job))
            )
            time.sleep(0.3)
        supervisor = psutil.Process(service.process.pid)
        supervisor.suspend()
        try:
            service.processes("redis")[0].kill()
            time.sleep(30)
        finally:
            supervisor.resume()
        rows.append(("advancing after 30 s without Redis", seconds_until(service, "step started", job)))
        assert service.job(job)["restarts"] == 2
        (runner,), start = service.processes("runner"), time.monotonic()
        service.http.post(f"/jobs/{job}/cancel")
        until(lambda: not alive(runner) or service.log()[-1]["event"] == "step ended")
        rows.append(("stopped after a cancel", time.monotonic() - start))
    return [{"a long job is": what, "seconds": f"{seconds:.1f}"} for what, seconds in rows]


def main():
    victims = random.Random(0).choices(VICTIMS, k=50)
    with tempfile.TemporaryDirectory() as folder:
        with Service(Path(folder) / "storm", threads=1) as service:
            calm, storm = fault_run(service, [request(number) for number in range(500)], victims)
            extra = service.http.get("/jobs").json()["total"] - len(calm) - len(storm)
        unequal = [
            job
            for job, twin in zip(storm, calm, strict=True)
            if job["status"] != "succeeded" or job["result"] != twin["result"]
        ]
        for job in unequal:
            print({field: job[field] for field in ("request", "status", "restarts", "error")})
        row = {
            "jobs": len(storm),
            "kills": ", ".join(f"{count} {victim}" for victim, count in Counter(victims).items()),
            "steps run again": sum(job.get("restarts", 0) for job in storm),
            "most for one job": max(job["restarts"] for job in storm),
            "duplicates": extra,
            "succeeded with the undisturbed result": len(storm) - len(unequal),
        }
        publish("benchmarks/service.md", "faults", [row])
        publish("benchmarks/service.md", "recovery", recoveries(Path(folder) / "recovery"))
    return bool(unequal) or extra != 0


if __name__ == "__main__":
    sys.exit(main())
