"""Where inference stops and asks, and what it says then."""

from collections.abc import Iterator

from preflight.errors import PreflightError
from preflight.infer.paths.inference import Choice, Request, likely_columns
from preflight.infer.paths.search import Search
from preflight.infer.paths.templates import spell_column
from preflight.infer.paths.tree import Tree
from preflight.message import FilePath, Message, Option, Text, joined
from preflight.model.table import Table, numbered_columns
from preflight.model.vocabulary.columns import is_usual_column
from preflight.model.wording import shorten
from preflight.storage.locations import is_url, join


class NoFilesFound(PreflightError):
    """Inference found nothing, as opposed to too much."""


def explain_absence(
    search: Search, request: Request | None, roots: list[str], broken_zips: list[str]
) -> Message:
    """Say what was tried, and then each thing that may help, on a line of its own."""
    sample = search.sample
    table = sample.table
    if request is not None and isinstance(request.given, int):
        columns = [request.given]
        name = shorten(table.columns[request.given].strip(), 60)
        lead = Message(f"The column '{name}' names no files that exist.")
    else:
        columns = likely_columns(search)[:1]
        lead = Message("No file was found for the rows of ", FilePath(table.name), ".")
    cells = list(dict.fromkeys(sample.filled(columns[0])))[:2] if columns else []
    tried = dict.fromkeys(shorten(join(root, cell), 300) for root in roots for cell in cells)
    if tried:
        lead = Message(
            lead, " Tried these paths, also in nearby folders and with image extensions:"
        )
    lines: list[Text] = [lead, *(Message("  ", FilePath(path)) for path in tried)]
    lines += _ways_out(search, request, columns)
    for name in broken_zips:
        lines.append(Message(FilePath(shorten(name)), " is cut or broken. Download it again."))
    lines += [Message.of(note).whole() for note in table.notes]
    return joined("\n", lines)


def _ways_out(search: Search, request: Request | None, columns: list[int]) -> Iterator[Message]:
    sample, names = search.sample, search.sample.table.columns
    example = shorten(spell_column(columns[0], names), 60) if columns else "id"
    has_extension = any(map(sample.holds_image_names, columns))
    template = f"images/{{{example}}}" + ("" if has_extension else ".jpg")
    option = Option(request.kind if request else "image", template)
    yield Message(
        "Give the images' folder with ", Option("root"), ", or a template such as ", option, "."
    )
    if request is not None and not has_extension:
        yield Message("If the column holds classes, use ", Option("label", example), ".")
    url_column = next(filter(sample.holds_urls, range(len(names))), None)
    if request is None and url_column is not None:
        option = Option("image", shorten(spell_column(url_column, names), 60))
        yield Message("To download and check the URLs in the manifest, add ", option, ".")


def refuse_urls(table: Table, choice: Choice, paths: list[str]) -> None:
    """A few URLs among local paths must not lead to the network unasked."""
    url = next((path for path in paths if "://" in path and is_url(path)), None)
    if url is not None:
        name = shorten(spell_column(choice.placement.column, table.columns), 60)
        raise PreflightError(
            f"The column '{name}' holds URLs among its paths, such as ",
            FilePath(shorten(url)),
            ".",
            remedy=["To download and check those too, add ", Option(choice.kind, name), "."],
        )


def refuse_row_as_header(table: Table, choice: Choice, paths: list[str], tree: Tree) -> None:
    """In a list of plain words, only the disk shows that the first line is no header."""
    placement = choice.placement
    names = {column: [table.columns[column].strip()] for column in placement.template.columns}
    if (
        not table.may_lack_header
        or table.columns == numbered_columns(len(table.columns))
        or any(is_usual_column(name) or name.isdigit() for (name,) in names.values())
    ):
        return
    path = placement.paths(names, tree.exist)[0]
    if tree.exist([path])[0] and path not in paths:
        option = Option("image", shorten(placement.spell(table.columns)))
        raise PreflightError(
            "The first line of ",
            FilePath(table.name),
            " could be a header or a row, ",
            "since the file ",
            FilePath(shorten(path)),
            " exists.",
            remedy=["If it is a row, add a header above it; if not, add ", option, "."],
        )
