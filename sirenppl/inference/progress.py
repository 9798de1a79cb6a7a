"""Phases of work: each shows its progress, and can spread over the cores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from sirenppl.numerics.threads import in_threads


@dataclass
class Phase:
    update: Callable[[float], None] = lambda share: None
    """Takes the share of the work that is done."""

    def map[T, R](self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """`work` on each item, in threads, with the results in order."""
        results = []
        for result in in_threads(work, items):
            results.append(result)
            self.update(len(results) / len(items))
        return results


@dataclass
class Phases:
    visible: bool
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def __call__(self, title: str) -> Iterator[Phase]:
        began = perf_counter()
        columns = ("{task.description:<12}", BarColumn(), TimeElapsedColumn())
        with Progress(
            *columns,
            console=Console(stderr=True, quiet=not self.visible),
            auto_refresh=self.visible,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bar:
            task = bar.add_task(title, total=None)
            yield Phase(lambda share: bar.update(task, total=1.0001, completed=share))
            bar.update(task, total=1, completed=1)
        self.seconds[title] = self.seconds.get(title, 0) + perf_counter() - began
