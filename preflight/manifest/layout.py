"""Turn a manifest and the user's options into the path of every file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from preflight.errors import PreflightError
from preflight.manifest.inference import KINDS, Choice, NotFound, Request, choose, likely_columns
from preflight.manifest.roots import default_roots, given_root, order_roots, trees_to_search
from preflight.manifest.sample import Sample
from preflight.manifest.search import Search
from preflight.manifest.spelling import row_paths
from preflight.manifest.table import shorten
from preflight.manifest.templates import Template, parse_template, spell_column
from preflight.manifest.tree import Tree
from preflight.model.rows import Layout, Manifest, PathColumn
from preflight.storage.folders import Store
from preflight.storage.locations import join, redact


def locate_files(
    manifest: Manifest,
    *,
    root: str | None,
    image: Sequence[str],
    mask: Sequence[str],
    target: Sequence[str],
    store: Store,
) -> Layout:
    """Fill in the templates, and infer whatever the options leave open."""
    requests = [
        Request(kind, parse_template(text, manifest))
        for kind, texts in zip(KINDS, (image, mask, target), strict=True)
        for text in texts
    ]
    sample = Sample(manifest)
    roots = default_roots(manifest) if root is None else [given_root(root, store)]
    trees = [Tree(store, each) for each in roots]
    templates = [request.given for request in requests if isinstance(request.given, Template)]
    ordered = order_roots(trees, sample, templates)
    if image and len(templates) == len(requests):
        tree = ordered[0]
        choices = choose(Search(sample, tree), requests)
        flags = []
    else:
        to_search = trees_to_search(ordered, manifest, store) if root is None else ordered
        tree, choices = _search(sample, to_search, requests)
        flags = list(_flags(choices, manifest))
        if root is not None:
            flags = ["--root", redact(root), *flags]
        elif not _is_default_root(tree, trees, sample, choices):
            flags = ["--root", "." if tree.root == trees[-1].root else redact(tree.root), *flags]
    return Layout(tree.root, list(_path_columns(manifest, choices, tree.root, store)), flags)


def _search(
    sample: Sample, trees: list[Tree], requests: list[Request]
) -> tuple[Tree, list[Choice]]:
    failures = []
    for tree in trees:
        search = Search(sample, tree)
        try:
            return tree, choose(search, requests)
        except NotFound as failure:
            failures.append((search, failure.request))
    # A role that the user named fails only after the image was found, so it says the most.
    search, request = max(failures, key=lambda failure: failure[1] is not None)
    roots = list(dict.fromkeys(tree.root for tree in trees))
    raise PreflightError(_explain_absence(search, request, roots))


def _explain_absence(search: Search, request: Request | None, roots: list[str]) -> str:
    sample = search.sample
    manifest = sample.manifest
    if request is not None and isinstance(request.given, int):
        columns = [request.given]
        name = shorten(manifest.columns[request.given].strip(), 60)
        lead = f"The column '{name}' names no files that exist."
    else:
        columns = likely_columns(search)[:1]
        lead = f"No file was found for the rows of {manifest.name}."
    cells = [cell for column in columns for cell in list(dict.fromkeys(sample.filled(column)))[:2]]
    tried = dict.fromkeys(shorten(join(root, cell), 300) for root in roots for cell in cells)
    lines = [lead]
    if tried:
        lines[0] += " Tried these paths, also in nearby folders and with image extensions:"
        lines += [f"  {path}" for path in tried]
    example = shorten(spell_column(columns[0], manifest.columns), 60) if columns else "id"
    flag = f"--{request.kind if request else 'image'}"
    has_extension = any(map(sample.holds_image_names, columns))
    lines.append(
        f"Give the images' folder with --root, or a template such as {flag} "
        f"'images/{{{example}}}{'' if has_extension else '.jpg'}'."
    )
    if request is not None and not has_extension:
        lines.append(f"If the column holds classes, use --label '{example}'.")
    urls = [column for column in range(len(manifest.columns)) if sample.holds_urls(column)]
    if request is None and urls:
        name = shorten(spell_column(urls[0], manifest.columns), 60)
        lines.append(f"To download and check the URLs in the manifest, add --image '{name}'.")
    return "\n".join(lines)


def _flags(choices: list[Choice], manifest: Manifest) -> Iterator[str]:
    for choice in choices:
        yield from (f"--{choice.kind}", choice.placement.spell(manifest.columns))
    # A role that the user names is judged more strictly than one that was inferred.
    further = [name for name, choice in _named(choices) if choice.optional]
    lenient = [f"{name}={rule}" for name in further for rule in ("empty-path", "size-mismatch")]
    if lenient:
        yield from ("--warn", ",".join(lenient))


def _is_default_root(tree: Tree, trees: list[Tree], sample: Sample, choices: list[Choice]) -> bool:
    """Whether the printed flags lead to this root without being told."""
    templates = [choice.placement.template for choice in choices if choice.placement.is_template]
    return not templates or order_roots(trees, sample, templates)[0].root == tree.root


def _named(choices: list[Choice]) -> Iterator[tuple[str, Choice]]:
    counts: Counter[str] = Counter()
    for choice in choices:
        counts[choice.kind] += 1
        yield choice.kind + (str(counts[choice.kind]) if counts[choice.kind] > 1 else ""), choice


def _path_columns(
    manifest: Manifest, choices: list[Choice], root: str, store: Store
) -> Iterator[PathColumn]:
    for name, choice in _named(choices):
        paths = row_paths(manifest, choice.placement, root, store)
        columns = choice.placement.template.columns
        yield PathColumn(name, choice.kind, paths, columns, choice.inferred, choice.optional)
