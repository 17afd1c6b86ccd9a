"""What a model is asked to do. A new task is a file here and a line in `TASKS`."""

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.models.tasks.base import Task
from hsk_hf.models.tasks.multi_label import MultiLabel
from hsk_hf.models.tasks.regression import Regression
from hsk_hf.models.tasks.single_label import SingleLabel

# The first is the default.
TASKS: tuple[Task, ...] = (SingleLabel(), MultiLabel(), Regression())


def find_task(name: str | None) -> Task:
    """`name` is as for `--task`, or a `problem_type` of transformers."""
    for task in TASKS:
        if name in (None, task.name, task.problem_type):
            return task
    raise InputError(f"the task is {name!r}, not one of {', '.join(task.name for task in TASKS)}")


def task_of(config: ModelConfig) -> Task:
    """As in transformers, a model with one output and no `problem_type` does regression."""
    implied = Regression.name if len(config.id2label) == 1 else None
    return find_task(config.problem_type or implied)
