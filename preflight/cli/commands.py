"""The commands: check, accept and rules."""

from __future__ import annotations

import atexit
import gc
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from preflight.api import run
from preflight.cli.ending import (
    COULD_NOT_RUN,
    ERRORS,
    INTERRUPTED,
    OK,
    UNCHECKED,
    exit_on_failure,
    unwinding_on_signals,
)
from preflight.cli.options import (
    OF_THE_CHECK,
    OF_THE_COMMAND,
    GroupedHelpCommand,
    with_stored_settings,
)
from preflight.errors import PreflightError
from preflight.message import FilePath, Message, Option
from preflight.model.python_dataset import NamedDataset
from preflight.model.settings import parse_max_side, parse_settings
from preflight.outputs.escaping import printable
from preflight.outputs.staging import lies_in
from preflight.storage.locations import is_url
from preflight.version import __version__
from preflight.workers.limits import fit_into_limits

if TYPE_CHECKING:
    from preflight.model.result import Exported, Result


_EXAMPLES = """\b
Examples:
  preflight check train.csv
  preflight check photos/
  preflight check train.csv --image 'train_images/{image_id}.tiff'
  preflight check train.csv --mask 'masks/{id}.png' --mask-values 0-5
  preflight check train.csv --size 512x512 --mode RGB --loader opencv
  preflight check train.csv --against test.csv --batch-size 32
  preflight accept train.csv
  preflight rules truncated

\b
Exit status: 0 no error; 1 errors, and the cleaned manifest is ready;
2 could not run; 3 some files could not be checked; 130 interrupted.
"""


class _Command(click.Group):
    """Its exit status holds, whatever has become of standard output and standard error."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
            if getattr(sys, name) is None:  # Closed. The next file opened would get its number.
                setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        # On Windows click would expand a pattern of shards, even a quoted one.
        options["windows_expand_args"] = False
        try:
            return super().main(*arguments, **options)
        except OSError:  # click could not show the help, or a mistake in the usage.
            sys.exit(COULD_NOT_RUN)
        finally:
            for stream in (sys.stdout, sys.stderr):
                try:
                    stream.flush()
                except OSError:  # Python would try again at the exit, and make the status 120.
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@click.group(
    cls=_Command, epilog=_EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="preflight", message="%(prog)s %(version)s")
def main() -> None:
    """Check every image in a manifest before you train on it."""


@main.command(
    cls=GroupedHelpCommand,
    epilog=_EXAMPLES,
    params=[*OF_THE_CHECK, *OF_THE_COMMAND],
    context_settings={"allow_extra_args": True},
)
@click.argument("manifest", required=False)
@click.pass_context
def check(context: click.Context, /, **values: Any) -> None:
    """Check a manifest's files, and write it again without the bad rows.

    MANIFEST is delimited text, Parquet, JSON Lines, xlsx, a COCO file, a YOLO data.yaml,
    or a folder or a zip of images, also in the layout of COCO, YOLO or Pascal VOC, or a store such
    as a TFRecord file, a quoted glob or {0..9} range of shards or a folder of them.

    T is a column's name, or a template such as 'images/{id}.jpg'.
    Sizes, modes, loaders and rules may repeat, and may name a role: --mode mask=L,P.
    """
    _check(context, values, accepts=False)


@main.command(
    cls=GroupedHelpCommand,
    params=[*OF_THE_CHECK, *OF_THE_COMMAND],
    context_settings={"allow_extra_args": True},
)
@click.argument("manifest", required=False)
@click.pass_context
def accept(context: click.Context, /, **values: Any) -> None:
    """Check, and accept today's warnings, so that later runs show only new ones.

    It adds a keep for each to the file of --reviewed, or else to reviewed.csv. Earlier decisions
    stay as they are, and errors are never accepted.
    """
    _check(context, values, accepts=True)


def _check(context: click.Context, values: dict[str, Any], accepts: bool) -> None:
    # The tables hold no cycles. Collecting rarely, and not at the exit, saves a tenth of a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with exit_on_failure(), unwinding_on_signals():
        if context.args:
            raise PreflightError(
                f"Unexpected extra argument: '{context.args[0]}'.",
                remedy="Put quotes around a pattern of shards, and around a path with spaces.",
            )
        fit_into_limits()
        options, inputs = with_stored_settings(context, values)
        named_reviewed = options["reviewed"]
        if accepts:
            options["reviewed"] = _baseline_file(named_reviewed)
        # A team commits its settings before anyone has saved a decision.
        if (accepts or not values["reviewed"]) and _is_absent(options["reviewed"]):
            options["reviewed"] = None
        manifest = _chosen_source(options.pop("manifest"), options.pop("dataset"), typed=values)
        output_format, quiet = options.pop("format"), options.pop("quiet")
        out, cache_dir = Path(options.pop("out")).expanduser(), options.pop("cache_dir")
        options["storage_options"] = options.pop("storage_option")
        options["cache"] = False if options.pop("no_cache") else cache_dir
        embed_model = options.pop("embed_model")
        options["embed"] = options["embed"] if embed_model is None else embed_model
        options["progress"] = not quiet
        folder = None if options.pop("no_write") else out
        links, copies = options.pop("export_links"), options.pop("export_copies")
        if links and copies:
            raise PreflightError(
                "Choose ", Option("copies", False), " or ", Option("copies", True), ", not both."
            )
        fix = options.pop("fix")
        max_side = parse_max_side(options.pop("max_side"), fix)
        export = _export_folder(options.pop("export"), links or copies or fix, folder)
        report = run(manifest, parse_settings(options), folder, inputs, export)
        if export:  # It comes first, so that its refusal leaves the outputs as they were.
            report._export(export, not links, fix, max_side)
        if folder:
            report._write(folder)
        _print(report._result, folder, report._exported, output_format, quiet)
        if accepts:
            _accept(report._result, named_reviewed, to_stderr=output_format == "json")
    fail_on = "error" if accepts and options["fail_on"] == "warning" else options["fail_on"]
    context.exit(_exit_status(report._result, fail_on))


def _is_absent(path: str | None) -> bool:
    return bool(path and not is_url(path) and not os.path.lexists(os.path.expanduser(path)))


def _baseline_file(named: str | None) -> str:
    if named and is_url(named):
        remedy = "Download it, and name that copy."
        raise PreflightError("Cannot add to a URL in ", Option("reviewed"), ".", remedy=remedy)
    return named or "reviewed.csv"


def _accept(result: Result, named: str | None, to_stderr: bool) -> None:
    from preflight.outputs.baseline import accept_warnings

    path = _baseline_file(named)
    lines = [str(accept_warnings(result, path))]
    if not named:
        option = Message(Option("reviewed", path))
        lines.append(f"Give later checks {option}, or set 'reviewed' under [tool.preflight].")
    _echo("\n".join(map(printable, lines)), to_stderr)


def _chosen_source(manifest: str | None, dataset: str | None, typed: dict[str, Any]) -> object:
    """Choose between a manifest and a Python dataset. What was typed wins over the settings."""
    if dataset:
        if typed["manifest"] and typed["dataset"]:
            raise PreflightError("Name a manifest or ", Option("dataset"), ", not both.")
        return typed["manifest"] or NamedDataset(dataset)
    if manifest is None:
        raise PreflightError(
            "Name a manifest, as in 'preflight check train.csv', "
            "or set 'manifest' under [tool.preflight] in pyproject.toml."
        )
    return manifest


def _export_folder(typed: str | None, is_needed: bool, out: Path | None) -> Path | None:
    if typed is None and not is_needed:
        return None
    if not typed:
        raise PreflightError(
            "Name the folder of the export, as in ", Option("export", "clean"), "."
        )
    folder = Path(typed).expanduser()
    if out and lies_in(out, folder):
        raise PreflightError(
            "The outputs in ",
            FilePath(str(out)),
            " would lie in the export, where loaders would read them as data.",
            remedy=["Choose another folder with ", Option("out"), "."],
        )
    return folder


def _print(
    result: Result, folder: Path | None, exported: Exported | None, output_format: str, quiet: bool
) -> None:
    from preflight.outputs.tables.frames import report_json
    from preflight.outputs.terminal import render_summary
    from preflight.outputs.writing import SAMPLE_FOLDER

    if quiet:
        for note in result.urgent_notes:
            with suppress(OSError):
                click.echo(str(note), err=True)
    if folder and result.sampled:
        folder = folder / SAMPLE_FOLDER
    if output_format == "json":
        text = report_json(result)
    else:
        text = render_summary(
            result,
            out=str(folder) if folder else None,
            written=result.summary.outputs if folder else (),
            exported=exported,
            quiet=quiet,
            colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR"),
            width=shutil.get_terminal_size((100, 24)).columns,
        )
    if text:
        _echo(text.rstrip("\n"))


def _echo(text: str, to_stderr: bool = False) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    with suppress(BrokenPipeError):  # As under `| head`; the exit status must still be the verdict.
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=to_stderr)


def _exit_status(result: Result, fail_on: str) -> int:
    if result.facts.loads.was_interrupted:
        return INTERRUPTED
    if fail_on == "never":
        return OK
    if result.findings.has_unchecked:
        return UNCHECKED
    if fail_on == "warning" and result.summary.rules:
        return ERRORS
    return OK if result.summary.ok else ERRORS


@main.command()
@click.argument("name", required=False)
def rules(name: str | None) -> None:
    """List the rules, or explain the one called NAME."""
    with exit_on_failure():
        from preflight.outputs.reference import explain_rule, list_rules
        from preflight.rules.registry import RULES, find_rule

        width = min(shutil.get_terminal_size((100, 24)).columns, 100)
        if name is None:
            _echo(list_rules([rule.text for rule in RULES], width))
        else:
            _echo(explain_rule(find_rule(name).text, width))
