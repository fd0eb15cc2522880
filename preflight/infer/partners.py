"""Gather a folder's pictures into samples: an image, and a column for each of its partners."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import NamedTuple

from preflight.infer.join import Join, Link, PathRule
from preflight.infer.pixels import PROBED_PAIRS, Pair, Pixels
from preflight.infer.roles import name_roles
from preflight.infer.series import Series, group_series
from preflight.message import Message, Option
from preflight.model.issues import UNREAD_LABELS, Issue
from preflight.model.majority import at_least_half, spread
from preflight.model.samples import RoleKind
from preflight.model.vocabulary.roles import PictureKind, mask_drawback, role_of
from preflight.model.vocabulary.words import SPLITS, words
from preflight.model.wording import common_start
from preflight.storage.file_index import folder_of

_KINDS = ("image", "mask", "target")
_MOST_COLUMNS = 16
_RULE_EXAMPLES = 50  # Pairs of a group, from which the paths of its absent partners are told.


@dataclass
class PartnerColumn:
    kind: RoleKind
    drawback: int = 0  # Above 0 for masks of instances or of colours.
    files: dict[str, str] = field(default_factory=dict)  # The partner of each image.
    keys: dict[str, str] = field(default_factory=dict)  # The key of each image.

    def paths(
        self, images: Sequence[str], groups: Sequence[Hashable], present: Collection[str]
    ) -> list[str]:
        """Where most images of a group have this partner, the others get its expected path."""
        members: defaultdict[Hashable, list[str]] = defaultdict(list)
        for image, group in zip(images, groups, strict=True):
            members[group].append(image)
        paths = dict(self.files)
        for group_images in members.values():
            paired = [image for image in group_images if image in self.files]
            if len(paired) == len(group_images) or not at_least_half(
                len(paired), len(group_images)
            ):
                continue
            neighbours: defaultdict[str, list[str]] = defaultdict(list)
            for image in paired:
                neighbours[folder_of(image)].append(image)
            usual = self.rules(spread(paired, _RULE_EXAMPLES))
            by_folder: dict[str, list[PathRule]] = {}
            for image in group_images:
                if image not in paths:
                    top = folder_of(image)
                    if top not in by_folder:
                        by_folder[top] = self.rules(spread(neighbours[top], _RULE_EXAMPLES))
                    rules = [*by_folder[top], *usual]
                    expected = (rule.apply(image) for rule in rules)
                    paths[image] = next((p for p in expected if p and p not in present), "")
        return [paths.get(image, "") for image in images]

    def rules(self, images: Collection[str]) -> list[PathRule]:
        """The rules that give these images their partners, the commonest first."""
        rules = (PathRule.between(image, self.files[image], self.keys[image]) for image in images)
        return [rule for rule, _ in Counter(rules).most_common()]


@dataclass
class Partners:
    images: list[str]  # The first image of each sample.
    columns: list[PartnerColumn] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)  # Partners whose image is absent.
    unread: list[str] = field(default_factory=list)  # Masks that no column has.
    previews: list[str] = field(default_factory=list)
    lookalikes: list[Pair] = field(default_factory=list)

    @property
    def set_aside(self) -> list[str]:
        return [*self.orphans, *self.unread, *self.previews]


def find_partners(pictures: Sequence[str], pixels: Pixels) -> Partners:
    (series,) = group_series(pictures)
    roles = name_roles(series, pixels)
    found = gather([each for each in series if each not in roles.kinds], roles.kinds)
    _leave_unfit_masks(found, pixels)
    taken = set(found.set_aside)
    taken.update(path for column in found.columns for path in column.files.values())
    found.images = [path for path in pictures if path not in taken]
    found.lookalikes = [pair for pair in roles.lookalikes if taken.isdisjoint(pair)]
    return found


def _leave_unfit_masks(found: Partners, pixels: Pixels) -> None:
    """Beside masks that fit, those of another size are for other images that count alike."""
    masks = [column for column in found.columns if column.kind == "mask"]
    if len(masks) < 2:
        return
    probed = (spread(list(column.files.items()), PROBED_PAIRS) for column in masks)
    fits = list(map(pixels.may_have_same_sizes, probed))
    for column, is_fit in zip(masks, fits, strict=True):
        if any(fits) and not is_fit:
            found.columns.remove(column)
            found.unread += column.files.values()


def gather(images: Sequence[Series], kinds: Mapping[Series, PictureKind]) -> Partners:
    """Join the other series, whose roles are known, with the images."""
    found, variants = Partners([]), _Variants()
    join = Join(images if kinds else ())
    for series, kind in kinds.items():
        links = list(join.links(series))
        unjoined = series.files.keys() - {link.key for link in links}
        left = [path for key, path in series.files.items() if key in unjoined]
        if kind == "preview":
            found.previews += [link.path for link in links]
            continue
        for _, alike in groupby(links, key=lambda link: link.images[0]):
            variants.add(list(alike), kind)
        if at_least_half(len(links), len(series.files)):
            found.orphans += left
        elif kind == "mask" or (kind == "target" and not links and any(map(role_of, series.marks))):
            found.unread += left
    for variant in variants.best_first():
        _add_to_a_column(variant, found)
    return found


def unread_masks(paths: Sequence[str]) -> Iterator[Issue]:
    """One issue for each folder or, of very many, for the folder that they share."""
    folders = sorted(set(map(posixpath.dirname, paths)))
    if len(folders) > _MOST_COLUMNS:
        folders = [posixpath.dirname(common_start(folders))]
    message = Message(
        "It holds masks or targets that were not read.",
        remedy=["Name them with ", Option("mask"), " or ", Option("target"), "."],
    )
    return (Issue(UNREAD_LABELS, message, path=folder or ".") for folder in folders)


class _Identity(NamedTuple):
    kind: RoleKind
    words: tuple[str, ...]
    number: int


class _Variants:
    """Partners by what sets their paths apart from their images', such as 1st_manual."""

    def __init__(self) -> None:
        self._variants: dict[_Identity, PartnerColumn] = {}

    def add(self, links: list[Link], kind: RoleKind) -> None:
        """The links all lead from one series to one series of images."""
        series, image_series = links[0].series, links[0].images[0]
        difference = words(" ".join(series.marks - image_series.marks)).difference(SPLITS)
        images = [image_series.files[link.key] for link in links]
        drawback = mask_drawback(difference) if kind == "mask" else 0
        # Series that differ only in their case or their plurals have the same words.
        for number in count():
            identity = _Identity(kind, tuple(sorted(difference)), number)
            variant = self._variants.setdefault(identity, PartnerColumn(kind, drawback))
            if variant.files.keys().isdisjoint(images):
                break
        for image, link in zip(images, links, strict=True):
            variant.files[image], variant.keys[image] = link.path, link.key

    def best_first(self) -> list[PartnerColumn]:
        def order(identity: _Identity) -> tuple[object, ...]:
            variant = self._variants[identity]
            return _KINDS.index(variant.kind), variant.drawback, -len(variant.files), identity

        return [self._variants[identity] for identity in sorted(self._variants, key=order)]


def _add_to_a_column(variant: PartnerColumn, found: Partners) -> None:
    """Variants that no image has both of, such as train_masks and val_masks, share a column."""
    rivals = [column for column in found.columns if column.kind == variant.kind]
    for column in rivals:
        if column.files.keys().isdisjoint(variant.files):
            column.files.update(variant.files)
            column.keys.update(variant.keys)
            return
    is_worse = bool(rivals) and variant.drawback > rivals[0].drawback
    if is_worse or len(rivals) == _MOST_COLUMNS:
        found.unread += variant.files.values()
    else:
        found.columns.append(variant)
