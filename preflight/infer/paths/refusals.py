"""Where inference stops and asks, and what it says then."""

from preflight.errors import PreflightError
from preflight.infer.paths.inference import Choice, Request, likely_columns
from preflight.infer.paths.search import Search
from preflight.infer.paths.templates import spell_column
from preflight.infer.paths.tree import Tree
from preflight.model.table import Table, numbered_columns
from preflight.model.vocabulary import is_usual_column
from preflight.model.wording import shorten
from preflight.storage.locations import is_url, join


class NoFilesFound(PreflightError):
    """Inference found nothing, as opposed to too much."""


def explain_absence(
    search: Search, request: Request | None, roots: list[str], broken_zips: list[str]
) -> str:
    excerpt = search.excerpt
    table = excerpt.table
    if request is not None and isinstance(request.given, int):
        columns = [request.given]
        name = shorten(table.columns[request.given].strip(), 60)
        lead = f"The column '{name}' names no files that exist."
    else:
        columns = likely_columns(search)[:1]
        lead = f"No file was found for the rows of {table.name}."
    cells = [cell for column in columns for cell in list(dict.fromkeys(excerpt.filled(column)))[:2]]
    tried = dict.fromkeys(shorten(join(root, cell), 300) for root in roots for cell in cells)
    lines = [lead]
    if tried:
        lines[0] += " Tried these paths, also in nearby folders and with image extensions:"
        lines += [f"  {path}" for path in tried]
    example = shorten(spell_column(columns[0], table.columns), 60) if columns else "id"
    flag = f"--{request.kind if request else 'image'}"
    has_extension = any(map(excerpt.holds_image_names, columns))
    lines.append(
        f"Give the images' folder with --root, or a template such as {flag} "
        f"'images/{{{example}}}{'' if has_extension else '.jpg'}'."
    )
    if request is not None and not has_extension:
        lines.append(f"If the column holds classes, use --label '{example}'.")
    urls = [column for column in range(len(table.columns)) if excerpt.holds_urls(column)]
    if request is None and urls:
        name = shorten(spell_column(urls[0], table.columns), 60)
        lines.append(f"To download and check the URLs in the manifest, add --image '{name}'.")
    lines += [f"{shorten(name)} is cut or broken. Download it again." for name in broken_zips]
    return "\n".join([*lines, *map(str, table.notes)])


def refuse_urls(table: Table, choice: Choice, paths: list[str]) -> None:
    """A few URLs among local paths must not lead to the network unasked."""
    url = next((path for path in paths if "://" in path and is_url(path)), None)
    if url is not None:
        name = shorten(spell_column(choice.placement.column, table.columns), 60)
        raise PreflightError(
            f"The column '{name}' holds URLs among its paths, such as {shorten(url)}. "
            f"To download and check those too, add --{choice.kind} '{name}'."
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
        raise PreflightError(
            f"The first line of {table.name} could be a header or a row, since the file "
            f"{shorten(path)} exists. If it is a row, add a header above it; if not, add "
            f"--image '{shorten(placement.spell(table.columns))}'."
        )
