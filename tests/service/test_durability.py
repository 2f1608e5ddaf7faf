"""An accepted job ends exactly once, whatever is killed."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from rq.worker import Worker

from spinflow.app import intake
from spinflow.app.bodies import Body
from spinflow.schemas.datasets import ReadOptions
from spinflow.schemas.kinds import KINDS
from spinflow.settings import Settings
from spinflow.store.catalog import connect
from spinflow.store.files import Files, clear_stale, scratch
from spinflow.store.jobs import Jobs
from spinflow.store.refs import Ref
from tests.running import SERVE, alive, environment, until
from tests.service.scripted import expected_rounds, script, scripted_service


def started(service, **instructions):
    job = service.submit("/simulate", script(**instructions))
    until(lambda: service.job(job)["progress"] > 0)
    return job


def ended_once(service, job):
    """The job, having checked that only one of its steps ever reported an end."""
    body = service.job(job, wait=30)
    time.sleep(0.1)  # the worker logs after it has recorded
    ends = [event for event in service.log() if event.get("job") == job and event["event"] == "step ended"]
    assert [event["status"] for event in ends if event["status"] != "running"] == [body["status"]]
    return body


@pytest.mark.parametrize(("victim", "restarts"), [("runner", 1), ("worker", 1), ("api", 0), ("redis", 0)])
def test_a_running_job_survives_a_kill(scripted, victim, restarts):
    job = started(scripted, sleep=0.7)
    doomed = scripted.processes(victim)
    dependants = [child for process in doomed for child in process.children()]
    for process in doomed:
        process.kill()
    until(lambda: not any(map(alive, doomed + dependants)), 5)
    scripted.wait_until_ready()
    body = ended_once(scripted, job)
    assert (body["status"], body["restarts"], body["progress"]) == ("succeeded", restarts, 1)


def test_a_dead_workers_shard_is_run_again(scripted):
    job = started(scripted, shards=4, each=0.25)
    scripted.processes("worker")[0].kill()
    assert ended_once(scripted, job)["result"]["rounds"] == expected_rounds(4)


def test_a_job_that_keeps_killing_its_process_is_given_up(scripted):
    job = scripted.run("/simulate", script(die=1))
    assert (job["status"], job["error"]["code"], job["restarts"]) == ("failed", "worker_died", 3)
    assert "died 4 times" in job["error"]["detail"]
    assert "SIGKILL" in job["error"]["detail"]
    assert scripted.run("/simulate", script())["status"] == "succeeded"


def test_a_worker_that_wakes_after_its_lease_changes_nothing(scripted):
    job = started(scripted, sleep=0.5)
    frozen = scripted.processes("worker")
    for worker in frozen:
        worker.suspend()
    until(lambda: scripted.job(job)["restarts"] == 1)
    scripted.http.post(f"/jobs/{job}/cancel")
    cancelled = scripted.job(job)
    for worker in frozen:
        worker.resume()
    until(
        lambda: any(
            e.get("job") == job and e["event"] in ("step ended", "step dropped") for e in scripted.log()
        )
    )
    assert scripted.job(job) == cancelled
    assert cancelled["result"] is None


def test_a_ticket_taken_by_a_worker_that_then_died_is_issued_again(scripted):
    busy = [started(scripted, sleep=20) for _ in range(2)]
    job = scripted.submit("/simulate", script())
    queue = Jobs(connect(Settings(data_dir=scripted.data_dir))).tickets.queue
    assert queue.lmove(queue.connection, queue.key, None)
    assert Worker.count(queue=queue) >= 2
    scripted.http.post(f"/jobs/{busy[0]}/cancel")
    assert ended_once(scripted, job)["status"] == "succeeded"


def test_an_outage_of_redis_answers_503_and_restarts_nothing(scripted):
    short, long = started(scripted, sleep=1), started(scripted, sleep=4.5)
    supervisor = psutil.Process(scripted.process.pid)
    (redis,) = scripted.processes("redis")
    supervisor.suspend()  # or it would start Redis again at once
    try:
        redis.kill()
        time.sleep(0.1)
        for answer in (scripted.http.post("/simulate", json=script()), scripted.http.get(f"/jobs/{short}")):
            assert (answer.status_code, answer.json()["code"]) == (503, "redis_away")
            assert int(answer.headers["Retry-After"]) > 0
        assert (scripted.http.get("/healthz").status_code, scripted.http.get("/readyz").status_code) == (
            200,
            503,
        )
        time.sleep(2.5)  # longer than a lease
    finally:
        supervisor.resume()
    scripted.wait_until_ready()
    for job in (short, long):
        body = ended_once(scripted, job)
        assert (body["status"], body["restarts"]) == ("succeeded", 0)


def test_sigterm_to_a_worker_hands_its_step_back(scripted):
    job = started(scripted, sleep=1)
    workers = scripted.processes("worker")
    for worker in workers:
        worker.terminate()
    until(lambda: not any(map(alive, workers)), 3)
    body = ended_once(scripted, job)
    assert (body["status"], body["restarts"]) == ("succeeded", 0)


def test_the_whole_tree_is_killed_then_stopped_and_loses_nothing(tmp_path):
    with scripted_service(tmp_path, workers=1) as service:
        dataset = service.http.post("/datasets", content=b"a,b\n1,0\n1,1\n").json()["id"]
        done = service.run("/simulate", script(dataset))
        jobs = [started(service, sleep=1.5), service.submit("/simulate", script(dataset, shards=3))]

        tree = service.tree()
        service.process.kill()  # the supervisor alone: the rest must follow it
        until(lambda: not any(map(alive, tree)), 3)
        service.stop()
        service.start()
        until(lambda: service.job(jobs[0])["restarts"])
        jobs.append(started(service, sleep=1))

        tree = service.tree()
        service.process.send_signal(signal.SIGINT)
        assert service.process.wait(5) == 0
        until(lambda: not any(map(alive, tree)), 1)
        assert "Traceback" not in service.log_path.read_text()
        service.stop()
        service.start()

        first, second, stopped = (ended_once(service, job) for job in jobs)
        assert (first["status"], first["restarts"]) == ("succeeded", 1)
        assert (stopped["status"], stopped["restarts"]) == ("succeeded", 0)
        assert (second["result"]["total"], second["result"]["rounds"]) == (3, expected_rounds(3))
        assert service.job(done["id"]) == done


def test_the_files_of_a_submission_that_was_never_accepted_are_deleted(scripted, tmp_path, monkeypatch):
    monkeypatch.setattr("spinflow.store.catalog.UNCLAIMED_SECONDS", 2)
    settings, body = Settings(data_dir=scripted.data_dir), Body(tmp_path / "body", "")
    names = ["a" * 1000, "b" * 1000]  # a long request is a file too

    def prepare():
        """All that the API does before it records the job."""
        data = {"rows": [[0, 1], [1, 0]], "columns": names}
        body.path.write_text(json.dumps({"data": data, "columns": names}))
        submission = intake.Submission("local", KINDS["fit"], body, ReadOptions(), None)
        job, datasets = intake.prepare(settings, submission, None)
        return job, datasets, [scripted.data_dir / "files" / str(each) for each in (job.ref, *job.uses)]

    job, datasets, kept = prepare()
    Jobs(connect(settings)).submit(job, datasets, 10)
    *_, lost = prepare()
    body.path.write_text("a,b\n0,1\n")
    upload = intake.store_upload(settings, "local", body, ReadOptions())
    lost.append(scripted.data_dir / "files/local/datasets" / upload.id)
    assert all(folder.exists() for folder in lost)
    until(lambda: not any(folder.exists() for folder in lost))
    assert all(folder.exists() for folder in kept)


def test_old_half_written_files_are_deleted(tmp_path):
    settings, ref = Settings(data_dir=tmp_path), Ref.new("local", "jobs")
    with Files(settings).create(ref, "whole"):
        (new,) = tmp_path.glob("files/.partial/*")
        (old := new.with_name("old")).touch()
        (upload := scratch(settings) / "upload").mkdir(parents=True)
        for path in old, upload:
            os.utime(path, (0, 0))
        clear_stale(settings)
        assert [path.exists() for path in (new, old, upload)] == [True, False, False]


def test_a_port_in_use_is_named(scripted, tmp_path):
    variables = environment(data_dir=tmp_path, port=scripted.settings["port"])
    second = subprocess.run(
        [sys.executable, "-c", SERVE], env=variables, capture_output=True, text=True, timeout=30
    )
    assert f"Cannot listen on 127.0.0.1, port {scripted.settings['port']}" in second.stderr


def test_a_data_directory_in_use_is_left_alone(scripted):
    impatient = f"import spinflow.serve as s; s.LOCK_SECONDS = 0.2; {SERVE}"
    variables = environment(data_dir=scripted.data_dir, port=0)
    second = subprocess.run(
        [sys.executable, "-c", impatient], env=variables, capture_output=True, text=True, timeout=30
    )
    assert "Another `spinflow serve` is using" in second.stderr
    assert scripted.run("/simulate", script())["status"] == "succeeded"
