"""Turn a table and the user's options into the path of every file."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from preflight.errors import PreflightError
from preflight.infer.paths.inference import KINDS, Choice, NotFound, Request, choose
from preflight.infer.paths.known import Known, roles_to_locate
from preflight.infer.paths.refusals import (
    NoFilesFound,
    explain_absence,
    refuse_row_as_header,
    refuse_urls,
)
from preflight.infer.paths.roots import default_roots, given_root, order_roots, trees_to_search
from preflight.infer.paths.row_sample import RowSample
from preflight.infer.paths.search import Search
from preflight.infer.paths.series_tree import SeriesTree
from preflight.infer.paths.spelling import paths_and_misspellings
from preflight.infer.paths.templates import Template, parse_template
from preflight.infer.paths.tree import Tree
from preflight.message import Option
from preflight.model.issues import Issue
from preflight.model.samples import Layout, PathColumn
from preflight.model.settings import Settings
from preflight.model.table import Table
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.wording import redact
from preflight.storage.git import Git
from preflight.storage.locations import Location, parent
from preflight.storage.staged import WithIgnoredFiles
from preflight.storage.storage import Storage


def locate_files(table: Table, known: Known, options: Settings, storage: Storage) -> Layout:
    """Fill in the templates, and infer whatever the reader and the options leave open."""
    base = Location.typed(options.root or parent(table.location or ""))
    if not options.staged or base.is_url:
        return _locate(table, known, options, storage)
    # A clone may lack the images. The paths as written then hold, if Git ignores them.
    if os.path.lexists(base.store):
        with suppress(NoFilesFound):
            layout = _locate(table, known, options, storage)
            first = layout.path_columns[0]
            # For want of images, inference takes the masks for them.
            if not (first.inferred and is_like_masks(table.columns[first.columns[0]])):
                return layout
    try:
        git = Git(base.text, Option("staged", True))
        return _locate(table, known, options, WithIgnoredFiles(git, base.text))
    except NoFilesFound as error:
        why = "\nIf Git ignores the images, only a template can tell which files to skip."
        raise PreflightError(error.message, why) from None


def _locate(table: Table, known: Known, options: Settings, storage: Storage) -> Layout:
    roles, root = roles_to_locate(table, known, options), options.root
    requests = [
        Request(kind, parse_template(text, table))
        for kind, texts in zip(KINDS, (roles.image, roles.mask, roles.target), strict=True)
        for text in texts
    ]
    sample = RowSample(table, known)
    roots = default_roots(table, known) if root is None else [given_root(root, storage)]
    trees = [Tree(storage, each) for each in roots]
    templates = [request.given for request in requests if isinstance(request.given, Template)]
    ordered = order_roots(trees, sample, templates)
    is_stated = bool(roles.image) and len(templates) == len(requests)
    if is_stated:
        tree = ordered[0]
        choices = choose(Search(sample, tree), requests)
    else:
        has_root = root is not None or known.root is not None
        to_search = ordered if has_root else trees_to_search(ordered, table, storage)
        if any(each.kind == "image" and each.given in templates for each in requests):
            to_search = [each for each in to_search if each.root == ordered[0].root]
        tree, choices = _search_files_or_series(sample, to_search, requests)

    inferred = list(roles.inferred)
    if not is_stated or any(choice.guessed for choice in choices):
        inferred = [Option(each.kind, each.placement.spell(table.columns)) for each in choices]
        if root is None and not _is_default_root(tree, trees, sample, choices):
            root = "." if tree.root == trees[-1].root else tree.root
    if inferred and root is not None:
        inferred.insert(0, Option("root", redact(root)))
    if roles.guessed_masks:
        choices = [replace(each, guessed=each.kind == "mask") for each in choices]
    columns, issues = _path_columns(table, choices, tree.root, storage)
    if tree.root == known.root and not options.image:
        partners = _not_named(known.partners, columns)
        columns = sorted([*columns, *partners], key=lambda column: KINDS.index(column.kind))
    return Layout(tree.root, columns, inferred, issues)


def _not_named(partners: Sequence[PathColumn], named: Sequence[PathColumn]) -> list[PathColumn]:
    """The reader's partners, without those whose kind or whose files the user has named."""
    kinds = {column.kind for column in named[1:]}
    paths = {path for column in named[1:] for path in column.paths if path}
    return [each for each in partners if each.kind not in kinds and paths.isdisjoint(each.paths)]


def _search_files_or_series(
    sample: RowSample, trees: list[Tree], requests: list[Request]
) -> tuple[Tree, list[Choice]]:
    """Search for the rows' files and, failing that, for folders of slices.

    Files come first, since a class or a patient has a folder of DICOM files too.
    """
    as_series: list[Tree] = [SeriesTree(tree) for tree in trees]
    try:
        tree, choices = _search(sample, trees, requests)
    except NoFilesFound:
        with suppress(NoFilesFound):
            return _search(sample, as_series, requests)
        raise
    # For want of images, inference takes the masks for them.
    first = choices[0].placement
    is_mask_column = is_like_masks(sample.table.columns[first.column])
    if choices[0].inferred and (is_mask_column or is_like_masks(first.template.fixed_text)):
        with suppress(PreflightError):
            if requests or is_mask_column:
                return _search(sample, as_series, requests)
            series, (image, *_) = _search(sample, as_series, [Request("mask", first.template)])
            are_files = image.placement.extensions or sample.holds_image_names(first.column)
            if series.root == tree.root and not are_files:
                return series, [image, Choice("mask", first, inferred=True, guessed=True)]
    return tree, choices


def _search(
    sample: RowSample, trees: list[Tree], requests: list[Request]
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
    raise NoFilesFound(explain_absence(search, request, roots, trees[-1].broken_zips()))


def _is_default_root(
    tree: Tree, trees: list[Tree], sample: RowSample, choices: list[Choice]
) -> bool:
    """Whether the printed flags lead to this root without being told."""
    templates = [choice.placement.template for choice in choices if choice.placement.is_template]
    return not templates or order_roots(trees, sample, templates)[0].root == tree.root


def _named(choices: list[Choice]) -> Iterator[tuple[str, Choice]]:
    """Each choice with the name of its role: image, image2, mask and so on."""
    counts: Counter[str] = Counter()
    for choice in choices:
        counts[choice.kind] += 1
        number = counts[choice.kind]
        yield choice.kind if number == 1 else f"{choice.kind}{number}", choice


def _path_columns(
    table: Table, choices: list[Choice], root: str, storage: Storage
) -> tuple[list[PathColumn], list[Issue]]:
    path_columns: list[PathColumn] = []
    issues: list[Issue] = []
    corrected: set[int] = set()  # A column that several roles share is corrected once.
    for name, choice in _named(choices):
        paths, misspellings = paths_and_misspellings(table, choice.placement, root, storage)
        if choice.inferred and not choice.guessed:
            refuse_urls(table, choice, paths)
            refuse_row_as_header(table, choice, paths, Tree(storage, root))
        for column in [] if choice.guessed else sorted(misspellings.keys() - corrected):
            issues += [issue._replace(role=name) for issue in misspellings[column]]
            corrected.add(column)
        issues += choice.placement.unread
        columns = choice.placement.template.columns
        path_columns.append(
            PathColumn(
                name, choice.kind, paths, columns, choice.inferred, choice.optional, choice.guessed
            )
        )
    return path_columns, issues
