"""Have supervised workers write repaired files. They run on this machine, where the export lies."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from preflight.errors import PreflightError
from preflight.message import FilePath
from preflight.model.facts import Facts
from preflight.model.repairs import RepairTask
from preflight.model.settings import Settings
from preflight.model.wording import shorten
from preflight.workers.collector import Collector
from preflight.workers.dispatcher import Dispatcher, Scan
from preflight.workers.feed import Feed
from preflight.workers.launch import start_backend
from preflight.workers.protocol import Batch, Request, Setup


def run_repairs(
    root: str,
    tasks: Sequence[RepairTask],
    settings: Settings,
    on_progress: Callable[[float, int], None],
) -> None:
    if not tasks:
        return
    paths = [task.path for task in tasks]
    setup = Setup(root, (Request(),), settings.timeout, settings.memory_limit, caching=False)

    def make_batch(items: list[int]) -> Batch:
        own = [tasks[item] for item in items]
        return Batch([task.path for task in own], [0] * len(own), repairs=own)

    with start_backend(replace(settings, scheduler=None, cache=False)) as backend:
        runners = backend.runners(setup, paths)
        dispatcher = Dispatcher(runners, is_local=True, is_nearby=True, may_be_short=False)
        scan = Scan(make_batch, Collector(len(tasks), on_progress, backend.available_bytes))
        dispatcher.scan(scan, Feed(range(len(tasks)), len(tasks), len(runners), []))
        dispatcher.scan_postponed(scan)
    _require_all(paths, scan.collector.facts)


def _require_all(paths: list[str], facts: Facts) -> None:
    for messages in facts.observed.values():
        for item, message in messages.items():
            name = FilePath(shorten(paths[item], 300))
            raise PreflightError("Cannot repair ", name, ", so nothing was exported. ", message)
