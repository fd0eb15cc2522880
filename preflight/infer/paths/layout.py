"""Turn a manifest and the user's options into the path of every file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from preflight.errors import PreflightError
from preflight.infer.paths.excerpt import Excerpt
from preflight.infer.paths.inference import KINDS, Choice, NotFound, Request, choose
from preflight.infer.paths.refusals import (
    NoFilesFound,
    explain_absence,
    refuse_row_as_header,
    refuse_urls,
)
from preflight.infer.paths.roots import default_roots, given_root, order_roots, trees_to_search
from preflight.infer.paths.search import Search
from preflight.infer.paths.series_tree import SeriesTree
from preflight.infer.paths.spelling import paths_and_misspellings
from preflight.infer.paths.templates import Template, parse_template
from preflight.infer.paths.tree import Tree
from preflight.model.dataset import Dataset
from preflight.model.samples import Layout, PathColumn
from preflight.model.vocabulary import is_like_masks
from preflight.model.wording import redact
from preflight.readers.declared import declared_roles
from preflight.storage.storage import Storage


def locate_files(
    dataset: Dataset,
    *,
    root: str | None,
    image: Sequence[str],
    mask: Sequence[str],
    target: Sequence[str],
    storage: Storage,
) -> Layout:
    """Fill in the templates, and infer whatever the options leave open."""
    if not image and dataset.image:
        image = [dataset.image]
    image, mask, target, declared_flags, guessed = declared_roles(dataset, image, mask, target)
    requests = [
        Request(kind, parse_template(text, dataset))
        for kind, texts in zip(KINDS, (image, mask, target), strict=True)
        for text in texts
    ]
    excerpt = Excerpt(dataset)
    roots = default_roots(dataset) if root is None else [given_root(root, storage)]
    trees = [Tree(storage, each) for each in roots]
    templates = [request.given for request in requests if isinstance(request.given, Template)]
    ordered = order_roots(trees, excerpt, templates)
    is_stated = bool(image) and len(templates) == len(requests)
    if is_stated:
        tree = ordered[0]
        choices = choose(Search(excerpt, tree), requests)
    else:
        to_search = trees_to_search(ordered, dataset, storage) if root is None else ordered
        if any(each.kind == "image" and each.given in templates for each in requests):
            to_search = [each for each in to_search if each.root == ordered[0].root]
        tree, choices = _search_files_or_series(excerpt, to_search, requests)
    flags = ["--root", redact(root), *declared_flags] if root and declared_flags else declared_flags
    if not is_stated or any(choice.guessed for choice in choices):
        flags = list(_flags(choices, dataset))
        if root is not None:
            flags = ["--root", redact(root), *flags]
        elif not _is_default_root(tree, trees, excerpt, choices):
            flags = ["--root", "." if tree.root == trees[-1].root else redact(tree.root), *flags]
    if guessed:
        choices = [replace(each, guessed=each.kind == "mask") for each in choices]
    columns = list(_path_columns(dataset, choices, tree.root, storage))
    return Layout(tree.root, columns, flags)


def _search_files_or_series(
    excerpt: Excerpt, trees: list[Tree], requests: list[Request]
) -> tuple[Tree, list[Choice]]:
    """Files come first, since a class or a patient has a folder of DICOM files too."""
    as_series: list[Tree] = [SeriesTree(tree) for tree in trees]
    try:
        tree, choices = _search(excerpt, trees, requests)
    except NoFilesFound:
        with suppress(NoFilesFound):
            return _search(excerpt, as_series, requests)
        raise
    # For want of images, inference takes the masks for them.
    first = choices[0].placement
    is_mask_column = is_like_masks(excerpt.dataset.columns[first.column])
    if choices[0].inferred and (is_mask_column or is_like_masks(first.template.own_text)):
        with suppress(PreflightError):
            if requests or is_mask_column:
                return _search(excerpt, as_series, requests)
            series, (image, *_) = _search(excerpt, as_series, [Request("mask", first.template)])
            are_files = image.placement.extensions or excerpt.holds_image_names(first.column)
            if series.root == tree.root and not are_files:
                return series, [image, Choice("mask", first, inferred=True, guessed=True)]
    return tree, choices


def _search(
    excerpt: Excerpt, trees: list[Tree], requests: list[Request]
) -> tuple[Tree, list[Choice]]:
    failures = []
    for tree in trees:
        search = Search(excerpt, tree)
        try:
            return tree, choose(search, requests)
        except NotFound as failure:
            failures.append((search, failure.request))
    # A role that the user named fails only after the image was found, so it says the most.
    search, request = max(failures, key=lambda failure: failure[1] is not None)
    roots = list(dict.fromkeys(tree.root for tree in trees))
    raise NoFilesFound(explain_absence(search, request, roots, trees[-1].broken_zips()))


def _flags(choices: list[Choice], dataset: Dataset) -> Iterator[str]:
    for choice in choices:
        yield from (f"--{choice.kind}", choice.placement.spell(dataset.columns))


def _is_default_root(
    tree: Tree, trees: list[Tree], excerpt: Excerpt, choices: list[Choice]
) -> bool:
    """Whether the printed flags lead to this root without being told."""
    templates = [choice.placement.template for choice in choices if choice.placement.is_template]
    return not templates or order_roots(trees, excerpt, templates)[0].root == tree.root


def _named(choices: list[Choice]) -> Iterator[tuple[str, Choice]]:
    counts: Counter[str] = Counter()
    for choice in choices:
        counts[choice.kind] += 1
        yield choice.kind + (str(counts[choice.kind]) if counts[choice.kind] > 1 else ""), choice


def _path_columns(
    dataset: Dataset, choices: list[Choice], root: str, storage: Storage
) -> Iterator[PathColumn]:
    said: set[int] = set()  # A column that several roles share is mended once.
    for name, choice in _named(choices):
        paths, flaws = paths_and_misspellings(dataset, choice.placement, root, storage)
        columns = choice.placement.template.columns
        if choice.inferred and not choice.guessed:
            refuse_urls(dataset, choice, paths)
            refuse_row_as_header(dataset, choice, paths, Tree(storage, root))
        fresh = [] if choice.guessed else sorted(flaws.keys() - said)
        said.update(fresh)
        yield PathColumn(
            name,
            choice.kind,
            paths,
            columns,
            choice.inferred,
            choice.optional,
            choice.guessed,
            tuple(flaw for column in fresh for flaw in flaws[column]),
        )
