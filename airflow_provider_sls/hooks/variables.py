"""Where a task keeps the ledger of a logstore target."""

from airflow.providers.common.compat.sdk import AirflowException, Variable, get_current_context

from airflow_provider_sls.engine.sinks.logstore.stores import FileStore, Store


class VariableStore:
    def get(self, name: str) -> str | None:
        return Variable.get(name, None)

    def set(self, name: str, text: str) -> None:
        Variable.set(name, text, "Which logs a task has copied. Without it they are copied again.")


def ledger_store() -> Store:
    """Variables, in a task. An operator that a test executes by itself has none, and uses the command line's files."""
    try:
        get_current_context()
    except (RuntimeError, AirflowException):
        return FileStore()
    return VariableStore()
