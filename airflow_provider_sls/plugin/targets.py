"""Which tables the tasks load, and what their latest runs did, as Airflow's database has it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from airflow.models.asset import AssetModel, TaskOutletAssetReference
from airflow.models.dagrun import DagRun
from airflow.models.renderedtifields import RenderedTaskInstanceFields
from airflow.models.taskinstance import TaskInstance
from airflow.models.xcom import XComModel
from pydantic import BaseModel, Json, TypeAdapter, ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_sls.plugin.links import LedgerLink
from airflow_provider_sls.uris import table_address

MAX_RUNS = 30


class Task(NamedTuple):
    dag_id: str
    task_id: str


@dataclass
class Run:
    """What one Dag run's tasks did to one target. `rows` is None until one of them has a result."""

    dag_id: str
    run_id: str
    time: datetime
    rows: int | None = None
    failed: bool = False


@dataclass
class Target:
    """`conn_id` is None where no Paimon connection leads to the ledger, as with a job file's sink."""

    name: str
    conn_id: str | None
    tasks: set[Task] = field(default_factory=set)
    runs: dict[tuple[str, str], Run] = field(default_factory=dict)

    def latest_runs(self) -> list[Run]:
        return sorted(self.runs.values(), key=lambda run: run.time)[-MAX_RUNS:]


class _Result(BaseModel):
    """The part of a task's XCom that is drawn."""

    rows: int
    target: str = ""
    tables: dict[str, int] = {}
    jobs: list["_Result"] = []

    def counts(self) -> Iterator[tuple[str, int]]:
        for job in self.jobs or [self]:
            # A routed job's target is a phrase, and names nothing.
            yield from job.tables.items() or [(job.target, job.rows)] * (len(job.target.split()) == 1)


# Airflow stores a value as JSON text or as JSON, depending on who pushed it.
_STORED: TypeAdapter[_Result] = TypeAdapter(_Result | Json[_Result])


def find_targets(
    session: Session, dag_ids: Collection[str], task_id: str | None, may_read_runs: Callable[[str], bool]
) -> list[Target]:
    """The targets of those Dags, by name. With `task_id`, only those that this task loads."""
    declared = _declared(session, dag_ids)
    targets: dict[tuple[str, str, str], Target] = {}
    for task in sorted({*declared, *_linked(session, dag_ids)}):
        tables = declared.get(task, set())
        found = [(name, conn_id, None) for name, conn_id in tables]
        for name, conn_id, run in [*found, *(_runs(session, task, tables) if may_read_runs(task.dag_id) else ())]:
            # Without a connection, tables of one name in two Dags may well be two tables.
            target = targets.setdefault((name, conn_id or "", "" if conn_id else task.dag_id), Target(name, conn_id))
            target.tasks.add(task)
            if run:
                total = target.runs.setdefault((run.dag_id, run.run_id), Run(run.dag_id, run.run_id, run.time))
                total.failed |= run.failed
                if run.rows is not None:
                    total.rows = (total.rows or 0) + run.rows
    ordered = (targets[key] for key in sorted(targets))
    return [target for target in ordered if task_id is None or task_id in {task.task_id for task in target.tasks}]


def _declared(session: Session, dag_ids: Collection[str]) -> dict[Task, set[tuple[str, str]]]:
    """Each task's outlets, as table and connection. They are known before it has ever run."""
    outlet = TaskOutletAssetReference
    query = select(outlet.dag_id, outlet.task_id, AssetModel.uri).join(AssetModel, AssetModel.id == outlet.asset_id)
    tables = defaultdict(set)
    for dag_id, task_id, uri in session.execute(query.where(AssetModel.uri.startswith("paimon://"))):
        if dag_id in dag_ids:
            tables[Task(dag_id, task_id)].add(table_address(uri))
    return tables


def _linked(session: Session, dag_ids: Collection[str]) -> list[Task]:
    """Our tasks that have run. Airflow keeps each one's link as an XCom, whatever its class and however it ended."""
    query = select(XComModel.dag_id, XComModel.task_id).where(XComModel.key == LedgerLink().xcom_key).distinct()
    return [Task(*row) for row in session.execute(query.where(XComModel.dag_id.in_(dag_ids)))]


def _runs(session: Session, task: Task, declared: set[tuple[str, str]]) -> Iterator[tuple[str, str | None, Run]]:
    """A table, its connection and a share of a run, for each of the task's latest instances and results."""
    own = (TaskInstance.dag_id == task.dag_id, TaskInstance.task_id == task.task_id)
    latest = select(DagRun.run_id, DagRun.run_after).join(DagRun.task_instances)
    latest = latest.where(*own, TaskInstance.start_date.is_not(None)).distinct().order_by(DagRun.run_after.desc())
    times = {row.run_id: row.run_after for row in session.execute(latest.limit(MAX_RUNS))}

    instances = select(TaskInstance.run_id, TaskInstance.state, RenderedTaskInstanceFields.rendered_fields)
    instances = instances.outerjoin(TaskInstance.rendered_task_instance_fields)
    # Connections come from the task's own arguments, never from an XCom, which Airflow's users can edit.
    connections: dict[str, str | None] = {}
    for run_id, state, fields in session.execute(instances.where(*own, TaskInstance.run_id.in_(times))).all():
        conn_id, table = (_text(fields, name) for name in ("paimon_conn_id", "table"))
        if fields:
            connections[run_id] = conn_id
        for name, catalog in {(table, conn_id)} if table and conn_id else declared:
            yield name, catalog, Run(task.dag_id, run_id, times[run_id], failed=state == "failed")

    # Airflow keeps the arguments of only a task's latest instances.
    usual = next((connections[run_id] for run_id in times if run_id in connections), None)
    results = select(XComModel.run_id, XComModel.value).where(XComModel.key == "return_value")
    results = results.where(XComModel.dag_id == task.dag_id, XComModel.task_id == task.task_id)
    for run_id, value in session.execute(results.where(XComModel.run_id.in_(times))).all():
        for name, rows in _counts(value):
            conn_id = connections.get(run_id, usual) or dict(declared).get(name)
            yield name, conn_id, Run(task.dag_id, run_id, times[run_id], rows)


def _text(fields: dict[str, Any] | None, name: str) -> str | None:
    value = (fields or {}).get(name)
    return value.strip() if isinstance(value, str) else None


def _counts(value: object) -> list[tuple[str, int]]:
    """Nothing for what is no load's result: a plan, or a reference into another XCom backend."""
    try:
        return list(_STORED.validate_python(value).counts())
    except ValidationError:
        return []
