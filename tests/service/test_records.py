"""The job's state machine, without Redis."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from spinflow.store.records import DatasetRecord, FanOut, JobRecord, ShardDone, Succeeded

START, LEASE = datetime(2030, 1, 1, tzinfo=UTC), timedelta(seconds=10)


@pytest.mark.parametrize("seed", range(30))
def test_each_shard_counts_once_whatever_dies_or_reports_late(seed):
    chance, now = random.Random(seed), START
    job = JobRecord(id="0" * 32, owner="local", kind="fit", created_at=now)
    counts, held, counted, progress = [chance.randint(2, 9) for _ in range(2)], {}, [], [0.0]
    while not job.ended:
        action = chance.choice(["claim", "claim", "settle", "settle", "renew", "die", "silence", "stop"])
        if action == "claim":
            serial = chance.choice(list(job.steps))
            job.claim(serial, "a worker", now, LEASE)
            held.setdefault(serial, (job.stored_calls, job.steps[serial].shard))
        elif held:
            serial = chance.choice(list(held)[-6:])  # often a step that is no longer the job's
            call, shard = held[serial]
            if action == "renew":
                job.renew(serial, chance.random() * (shard is not None), now, LEASE)
            elif action == "die":
                job.bury(serial, "it was killed", now, attempts=1000)
            elif action == "silence":
                job.bury_silent(now := now + LEASE / 3, attempts=1000)
            elif action == "stop":
                job.hand_back(serial)
            elif shard is not None:
                counted += [(call, shard)] * (serial in job.steps)
                job.settle(serial, ShardDone(), 1, now, workers=chance.randint(0, 3))
            else:
                outcome = FanOut(call=call, count=counts[call], start=0, end=1) if call < 2 else Succeeded()
                job.settle(serial, outcome, 1, now, workers=chance.randint(0, 3))
        progress.append(job.progress)
        assert len(job.steps) <= 3
    assert sorted(counted) == [(call, shard) for call in range(2) for shard in range(counts[call])]
    assert (job.status, job.seconds, progress) == ("succeeded", sum(counts) + 3, sorted(progress))


def test_a_job_outlasts_many_dead_workers_but_not_all():
    job, now = JobRecord(id="0" * 32, owner="local", kind="fit", created_at=START), START
    for _ in range(11):
        job.claim(job.last_serial, "a worker", now, LEASE)
        job.bury_silent(now := now + 2 * LEASE, attempts=4)
    job.claim(job.last_serial, "a worker", now, LEASE)
    job.bury(job.last_serial, "it was killed", now, attempts=4)
    assert (job.status, job.restarts) == ("queued", 12)
    job.claim(job.last_serial, "a worker", now, LEASE)
    job.bury_silent(now + 2 * LEASE, attempts=4)
    assert (job.status, job.error.code) == ("failed", "worker_died")
    assert "stopped answering 12 times" in job.error.detail


def test_records_of_format_1_still_open():
    dataset = '{"id":"d","n_rows":2,"n_columns":3,"created_at":"2030-01-01T00:00:00Z","format":1}'
    job = JobRecord.model_validate_json(
        '{"id":"j","kind":"simulate","status":"running","progress":0.25,"error":null,"restarts":1,'
        '"created_at":"2030-01-01T00:00:00Z","started_at":"2030-01-01T00:00:01Z","finished_at":null,'
        '"format":1,"owner":"local","request":"{}","uses":["local/datasets/d"],"idempotency_key":null,'
        '"fingerprint":null,"steps":{"3":{"shard":1,"worker":"w","lease_until":"2030-01-01T00:00:11Z",'
        '"share":0.0,"deaths":1}},"last_serial":3,"fan_out":{"call":0,"count":4,"start":0.0,"end":1.0,'
        '"issued":2,"done":1},"stored_calls":0,"seconds":1.5,"dataset":null}'
    )
    assert (job.steps[3].shard, job.fan_out.done, job.created_at) == (1, 1, START)
    assert DatasetRecord.model_validate_json(dataset).n_columns == 3
