"""The tasks. A new one needs a module here, and entries in `TASKS` and `answers.DECISIONS`."""

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.model.tasks.base import Task
from hsk_hf.model.tasks.multi_label import MultiLabel
from hsk_hf.model.tasks.regression import Regression
from hsk_hf.model.tasks.single_label import SingleLabel

# The first is the default.
TASKS: tuple[Task, ...] = (SingleLabel(), MultiLabel(), Regression())


def find_task(name: str | None) -> Task:
    """Return the task that `--task`, or a `problem_type` of transformers, calls `name`."""
    for task in TASKS:
        if name in (None, task.name, task.problem_type):
            return task
    raise InputError(f"the task is {name!r}, not one of {', '.join(task.name for task in TASKS)}")


def task_of(config: ModelConfig) -> Task:
    return find_task(config.task_type)
