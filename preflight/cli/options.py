"""The flags, and the stored settings that stand in for them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from preflight.config import find_config, merge, read_config
from preflight.errors import PreflightError
from preflight.message import FilePath
from preflight.model.settings import OPTIONS, Subject, flag


class _SubjectOption(click.Option):
    subject: Subject


class GroupedHelpCommand(click.Command):
    """A command whose --help lists the options under their subjects."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.params if isinstance(each, _SubjectOption)]
        for subject in Subject:
            lines = [each.get_help_record(ctx) for each in options if each.subject is subject]
            with formatter.section(subject.value):
                formatter.write_dl([line for line in lines if line], col_max=22)
        with formatter.section("Help"):
            formatter.write_dl([("-h, --help", "Show this message.")])


def _option(subject: Subject, name: str, metavar: str, text: str, **more: Any) -> click.Option:
    option = _SubjectOption([name], metavar=metavar or None, help=text, **more)
    option.subject = subject
    return option


OF_THE_CHECK = [
    _option(
        each.subject,
        flag(name),
        each.metavar,
        each.help,
        multiple=each.repeats,
        is_flag=not each.metavar,
    )
    for name, each in OPTIONS.items()
    if each.help
]
OF_THE_COMMAND = [
    _option(
        Subject.FILES,
        "--dataset",
        "MODULE:NAME",
        "Check your own dataset, or a function that returns it.",
    ),
    _option(
        Subject.LABELS,
        "--embed",
        "",
        "Look for wrong labels and outliers with a pretrained model, which is downloaded once.",
        is_flag=True,
    ),
    _option(
        Subject.LABELS, "--embed-model", "NAME", "Do so with this timm model, or one in a folder."
    ),
    _option(
        Subject.SEVERITY,
        "--fail-on",
        "",
        "What gives exit status 1. [default: error]",
        type=click.Choice(["error", "warning", "never"]),
        default="error",
    ),
    _option(
        Subject.OUTPUTS,
        "--out",
        "DIR",
        "Where outputs go. [default: preflight-report]",
        default="preflight-report",
    ),
    _option(Subject.OUTPUTS, "--export", "DIR", "Copy the kept files there, with their manifest."),
    _option(
        Subject.OUTPUTS,
        "--export-links",
        "",
        "Export links. Saving over one changes the original.",
        is_flag=True,
    ),
    _option(
        Subject.OUTPUTS, "--export-copies", "", "Export copies, which is the default.", is_flag=True
    ),
    _option(
        Subject.OUTPUTS, "--fix", "", "Repair the export's files, and check it again.", is_flag=True
    ),
    _option(Subject.OUTPUTS, "--max-side", "N", "With --fix, shrink larger images to this side."),
    _option(Subject.OUTPUTS, "--no-write", "", "Write no output file.", is_flag=True),
    _option(
        Subject.OUTPUTS,
        "--format",
        "",
        "Print the summary, or report.json. [default: text]",
        type=click.Choice(["text", "json"]),
        default="text",
    ),
    _option(Subject.OUTPUTS, "--quiet", "", "Print only errors and their remedies.", is_flag=True),
    _option(
        Subject.RUNNING,
        "--cache-dir",
        "DIR",
        "[default: PREFLIGHT_CACHE_DIR, or your cache folder]",
    ),
    _option(Subject.RUNNING, "--no-cache", "", "Neither read nor write the cache.", is_flag=True),
    _option(
        Subject.RUNNING,
        "--storage-option",
        "KEY=VALUE",
        "Passed to fsspec, and never recorded.",
        multiple=True,
    ),
    _option(
        Subject.TEAMS, "--config", "FILE", "Settings. [default: [tool.preflight] in pyproject.toml]"
    ),
]


def with_stored_settings(
    context: click.Context, values: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """Return all the options, and the settings file that was read, if any."""
    named = values.pop("config")
    flags = {
        name: value
        for name, value in values.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
    path = Path(named) if named else find_config(Path.cwd())
    stored = read_config(path, values, required=bool(named)) if path else {}
    for option in context.command.params:
        _check_stored_choice(option, stored.get(option.name or ""), path)
    return values | merge(stored, flags), [str(path.absolute())] if path else []


def _check_stored_choice(option: click.Parameter, value: object, path: Path | None) -> None:
    """Refuse a stored switch or choice with a value that click would refuse on the command line."""
    is_switch = getattr(option, "is_flag", False)
    if value is None or not (is_switch or isinstance(option.type, click.Choice)):
        return
    choices = getattr(option.type, "choices", (True, False))
    if value not in choices:
        key = option.opts[0].removeprefix("--")
        allowed = " or ".join(str(choice).lower() for choice in choices)
        raise PreflightError("In ", FilePath(str(path)), f", '{key}' must be {allowed}.")
