"""Running a job."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from airflow_provider_sls.engine.jobs.job import Job
from airflow_provider_sls.engine.ledger import Ledger
from airflow_provider_sls.engine.load import Load
from airflow_provider_sls.engine.parts import Piece
from airflow_provider_sls.engine.progress import Progress
from airflow_provider_sls.engine.result import Result
from airflow_provider_sls.engine.settling import refuse_far_stop
from airflow_provider_sls.stopping import Stop


def run(job: Job, stop: Stop | None = None, progress: Progress | None = None) -> Result:
    """Load the job's window. On return the target holds every log received in it; otherwise this raises."""
    stop, progress, result = stop or Stop(), progress or Progress(), Result()

    def work() -> None:
        for load in _loads(job, stop, progress, result):
            load.run()

    stop.run(work)
    return result


def unloaded(job: Job, stop: Stop) -> list[Piece]:
    """What a run would have to read of the job's window. It waits for the window to settle, and reads no log."""
    return stop.run(lambda: [piece for load in _loads(job, stop, Progress(), Result()) for piece in load.unloaded()])


def job_ledger(job: Job) -> tuple[str, Ledger]:
    """The name of a job's target and its ledger, which is empty if the job has never run."""
    stop = Stop()
    sinks = [
        job.sink.connect(job.shaper(source), job.writer, job.tuning, stop)
        for source in job.source.connect(job.tuning, stop)
    ]
    ledgers = [sink.ledger() for sink in sinks]
    ledgers[0].sources = {key: source for ledger in ledgers for key, source in ledger.sources.items() if source.writers}
    return sinks[0].name, ledgers[0]


def _loads(job: Job, stop: Stop, progress: Progress, result: Result) -> Iterator[Load]:
    request = job.window
    for source in job.source.connect(job.tuning, stop):
        created = source.describe().created
        # Fixed before the slow start of a sink, which then overlaps the wait for it.
        end = request.stop_time(source.now())
        refuse_far_stop(end, source.now())
        request = replace(request, run_time=end)
        with closing(source):
            yield (load := Load(job, source, created, end, stop, progress, result))
            while load.fell_short():
                yield (load := Load(job, source, created, end, stop, progress, result))
