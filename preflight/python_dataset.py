"""From the user's own dataset to its rows and facts. Its length and roles show only as it runs."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from preflight.errors import PreflightError
from preflight.intake import Intake, choose_rows
from preflight.message import Message
from preflight.model.facts import Facts
from preflight.model.job import LoaderSpec
from preflight.model.loads import NO_NUMBERS, Loads, cut_short, item_name
from preflight.model.observations import Observation
from preflight.model.python_dataset import FOR_PATHS, dataset_name, is_plain
from preflight.model.result import Result
from preflight.model.samples import Flags, Indices, Samples
from preflight.model.settings import Settings, flag
from preflight.model.spill import Spill
from preflight.outputs import gallery
from preflight.outputs.page.choice import Choice
from preflight.outputs.progress import progress_bar
from preflight.readers.python_dataset import IndexTable, lay_out, objects_of
from preflight.samples.roles import roles_of
from preflight.storage.item_table import ItemTable
from preflight.workers.backend import Backend
from preflight.workers.protocol import DatasetSpec, Request, Setup
from preflight.workers.python_dataset import source as sources
from preflight.workers.python_dataset.pool import SamplePool

_MOST_SMALL = 200
_HOW_TO_STOP = "Ctrl-C stops and reports"
_NAMES = ("str", "str_", "PosixPath", "WindowsPath", "DirEntry")
_MOST_ROWS = 50_000_000
_OPTIONS = frozenset(
    "size min_size max_size mode mask_values classes batch_size repeat reviewed error warn ignore "  # noqa: SIM905
    "grid seed sample workers timeout memory_limit cache progress fail_on".split()
)


@contextmanager
def start(source: object, settings: Settings, backend: Backend) -> Iterator["OwnRun"]:
    name, defaults = dataset_name(source), Settings()
    for option in (each.name for each in fields(settings) if each.name not in _OPTIONS):
        value, default = getattr(settings, option), getattr(defaults, option)
        if bool(value) != bool(default) or (default and value != default):
            raise PreflightError(
                f"{flag(option)} is for manifests, and {name} is your own dataset."
            )
    # Windows cannot remove a file that a worker still maps.
    with tempfile.TemporaryDirectory(prefix="preflight-", ignore_cleanup_errors=True) as folder:
        is_light = sources.send(source, name, Path(folder))
        spec = DatasetSpec(name, folder, settings.seed, settings.repeat, bool(settings.mask_values))
        requests = (Request(loaders=(LoaderSpec(name, b""),)),)
        setup = Setup(
            os.getcwd(), requests, settings.timeout, settings.memory_limit, False, dataset=spec
        )
        yield OwnRun(source, settings, setup, SamplePool(backend, setup, is_light))


class OwnRun:
    def __init__(self, source: object, settings: Settings, setup: Setup, pool: SamplePool) -> None:
        name, traits = dataset_name(source), pool.traits
        self._name, self._is_plain, self._setup, self.pool = name, is_plain(source), setup, pool
        self.settings = replace(settings, batch_size=settings.batch_size or traits.batch_size)
        self._class_names = _class_names(settings, traits.classes)
        self._rows: Indices = np.zeros(0, np.int64)  # Of each item.
        if traits.is_endless and not settings.sample:
            raise PreflightError(
                f"{name} is a stream that never ends. Check its first samples with --sample 1000, "
                "or leave out its repeat() or while True."
            )
        if not traits.is_stream and (traits.length or 0) > _MOST_ROWS:
            raise PreflightError(
                f"{name} claims {traits.length:,} samples, and at most {_MOST_ROWS:,} can be "
                "listed. Check a Subset of it."
            )
        if traits.is_stream and settings.repeat > 1:
            raise PreflightError(
                f"--repeat loads an index again, and {name} is a stream with none."
            )

    def scan(self) -> tuple[Intake, Facts]:
        facts, checked = self._follow() if self.pool.traits.is_stream else self._load_all()
        if not len(checked):
            raise PreflightError(f"There are no samples in {self._name}.")
        samples, self._rows = lay_out(facts, checked, self._class_names)
        _number_by_item(facts, samples)
        table = ItemTable(self._setup.root)
        table.paths = list(map(item_name, self._rows.tolist()))
        dataset = IndexTable(self._name, len(checked))
        dataset.notes.extend(self._notes(facts, samples))
        count = len(table.paths)
        return Intake(
            dataset, [], samples, [], table, count, self._setup, [], None, count, {}
        ), facts

    def _load_all(self) -> tuple[Facts, Flags]:
        checked = choose_rows(self.pool.traits.length or 0, self.settings)
        if not len(rows := np.flatnonzero(checked).tolist()):
            return Facts.blank(0), checked
        with progress_bar(len(rows), self.settings.progress, "samples") as on_progress:
            return self.pool.load_all(rows, on_progress), checked

    def _follow(self) -> tuple[Facts, Flags]:
        settings, length = self.settings, self.pool.traits.length
        expected = min(filter(None, (length, settings.sample)), default=None)
        with progress_bar(expected, settings.progress, "samples", _HOW_TO_STOP) as on_progress:
            facts = self.pool.follow(settings.sample, settings.grid, on_progress)
        count = len(facts.records)
        if facts.loads.cut_at and length and expected:
            message = cut_short(count, facts.loads.was_interrupted)
            rest = dict.fromkeys(range(count, expected), Message(message))
            facts.observed[Observation.STORAGE_ERROR] = rest
            count += len(rest)
        total = max(count, min(length or 0, _MOST_ROWS)) if count == settings.sample else count
        return facts, np.arange(total) < count

    def _notes(self, facts: Facts, samples: Samples) -> Iterator[str]:
        """An expectation that applies to nothing would pass without a word."""
        settings, parts = self.settings, roles_of(facts.loads.usual_structure())
        if _only_names(facts.loads):
            said = f"The samples of {self._name} hold text and no picture, so no file was checked."
            if self._is_plain:
                raise PreflightError(f"{said} {FOR_PATHS}")
            yield f"{said} {FOR_PATHS}"
        kinds = {role.kind for role in samples.roles[1:]} | ({"image"} if parts.image else set())
        stated = {
            name: set(getattr(settings, name)) for name in ("size", "min_size", "max_size", "mode")
        }
        stated["mask_values"] = {"mask"} if settings.mask_values else set()
        for name, roles in stated.items():
            for role in sorted(roles - kinds) if len(facts.loads) else ():
                raise PreflightError(
                    f"{flag(name)} is about the {role}, but none can be told in the samples."
                )
        if self.pool.traits.is_stream and len(samples.checked) == settings.sample:
            yield f"Only the first {settings.sample:,} samples of the stream were loaded."

    def illustrated(self, result: Result) -> Result:
        loads, count = result.facts.loads, result.samples.checked.sum()
        if self.pool.traits.is_stream:
            shown = result.kept & np.isin(np.arange(len(result.kept)), list(loads.previews))
            rows = gallery.draw_rows(result.samples, shown, self.settings.grid, self.settings.seed)
            result = replace(result, shown_rows=rows)
        if not roles_of(loads.usual_structure()).image:
            result = replace(result, shown_rows=[])
        records = result.facts.records
        # The page's too, since no worker can be had when it is written.
        full, small = Choice(result).previews()
        wanted = dict.fromkeys([*gallery.items_to_preview(result), *full, *small[:_MOST_SMALL]])
        items = [item for item in wanted if records["width"][item]]
        self.pool.show(np.unique(self._rows[items]).tolist(), loads)
        previews = {}
        for item in items:
            role, pictures = int(item >= count), loads.previews.get(self._rows[item], ())
            if role < len(pictures):
                previews[item] = pictures[role]
        # Those of the pictures shown, which a random transform may have moved since the scan.
        objects = objects_of(loads, self._class_names)
        return replace(
            result,
            previews=previews,
            samples=replace(result.samples, objects=objects),
            kept_objects=None if objects is None else result.kept[objects.rows],
        )


def _only_names(loads: Loads) -> bool:
    """A collate_fn may be what loads them."""
    usual = loads.usual_structure()
    is_loaded = (
        any(item in loads.opened for item in loads.items[:1])
        or (loads.traits and loads.traits.collation == "custom")
        or any(each.is_array and each.flaw != NO_NUMBERS for each in usual)
    )
    return not is_loaded and any(each.flaw == NO_NUMBERS or each.type in _NAMES for each in usual)


def _class_names(settings: Settings, declared: Sequence[str]) -> Sequence[str]:
    """What the labels 0, 1, ... stand for."""
    stated = settings.classes or ()
    return () if stated and all(map(str.isdigit, stated)) else declared or stated


def _number_by_item(facts: Facts, samples: Samples) -> None:
    """The workers knew only rows."""
    items = samples.roles[0].items
    facts.observed = {
        observation: {int(items[row]): message for row, message in messages.items()}
        for observation, messages in facts.observed.items()
    }
    by_row, facts.mask_values = facts.mask_values, Spill()
    for role in samples.roles[1:]:
        for row in filter(by_row.__contains__, range(len(items))):
            facts.mask_values[int(role.items[row])] = by_row[row]
