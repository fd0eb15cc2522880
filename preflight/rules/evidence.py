"""The tables that rules read."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from preflight.duplicates.clusters import Clusters, find_clusters
from preflight.duplicates.scenes import Scene, SceneOf
from preflight.message import Text
from preflight.model.directory_scan import DirectoryScan, GitStatus
from preflight.model.embeddings import Embeddings
from preflight.model.facts import Facts, MaskValues
from preflight.model.findings import Severity
from preflight.model.issues import Issue
from preflight.model.labelling import Labelling, of_labels, of_objects
from preflight.model.objects import Objects
from preflight.model.observations import Observation
from preflight.model.records import Records
from preflight.model.repairs import Repaired
from preflight.model.review import GARBLED, Review
from preflight.model.samples import NO_ITEM, Categories, Flags, Indices, Role, RoleKind, Samples
from preflight.model.settings import Settings, for_role
from preflight.model.table import Table
from preflight.rules.outcomes import Hits
from preflight.rules.placement import Placement


class OtherManifest(NamedTuple):
    """A manifest that is only searched for leaks. Its rows are never rejected or counted."""

    name: str
    items: Indices
    groups: frozenset[str] | None  # None where it lacks the group column.


@dataclass(frozen=True)
class Evidence:
    """All that is known of a dataset. An item is a distinct file, and indexes `paths`."""

    samples: Samples
    paths: list[str]
    facts: Facts
    table: Table
    settings: Settings = field(default_factory=Settings)
    others: Sequence[OtherManifest] = ()
    directories: DirectoryScan = field(default_factory=DirectoryScan)
    git: GitStatus = field(default_factory=GitStatus)
    issues: Sequence[Issue] = ()
    records: Records | None = None  # Where a row holds several pictures.
    review: Review = field(default_factory=Review)
    repaired: Repaired | None = None  # The findings that it flags do not count.
    embeddings: Embeddings | None = None  # Of the rows' first images.

    @property
    def roles(self) -> tuple[Role, ...]:
        return self.samples.roles

    @cached_property
    def kept(self) -> Flags:
        """Per row: it was checked, and no earlier phase rejected it."""
        return self.samples.checked

    @cached_property
    def dropped_objects(self) -> Flags:
        return np.zeros(len(self.samples.objects or ()), bool)

    @cached_property
    def sampled(self) -> bool:
        return not self.samples.checked.all()

    @cached_property
    def mask_ranges(self) -> Sequence[tuple[int, int]]:
        """The values that masks may hold: those that the user states, or else the dataset."""
        return self.settings.mask_values or [(each, each) for each in self.samples.mask_values]

    @cached_property
    def _skipped(self) -> Indices:
        return np.array(self.git.skipped, np.int64)

    def with_kept(self, kept: Flags, dropped_objects: Flags) -> "Evidence":
        """Return the evidence for the next phase. It shares what has been worked out so far."""
        following = copy(self)
        vars(following).update(kept=kept, dropped_objects=dropped_objects)
        return following

    def paths_outside_rows(self) -> set[str]:
        """Return the folders and files that a finding may name, although no row does."""
        objects = self.samples.objects
        paths = {each.folder for each in self.directories.unlisted}
        paths.update(issue.path for issue in self.issues)
        paths.update(issue.path for issue in (() if objects is None else objects.issues))
        return paths - {""}

    @property
    def kept_objects(self) -> Flags | None:
        if self.samples.objects is None:
            return None
        rows_kept = np.append(self.kept, False)  # The last place takes NO_ROW.
        return np.asarray(rows_kept[self.samples.objects.rows] & ~self.dropped_objects)

    @cached_property
    def usable(self) -> Flags:
        """Per item: it decoded whole, or the user accepts its garbled picture."""
        usable = self.facts.records["whole"].copy()
        accepted = {"warn", "ignore"} & set(self.settings.severities.get(GARBLED, {}).values())
        for item in self.facts.observed.get(Observation.GARBLED, ()):
            usable[item] |= bool(accepted) or self.review.accepts(item, GARBLED, Severity.ERROR)
        return usable

    @cached_property
    def clusters(self) -> Clusters:
        images = [role.items for role in self.roles_of("image")]
        items = self.distinct(np.concatenate([*images, *(other.items for other in self.others)]))
        items = items[self.usable[items]].astype(np.int32)  # The search is the peak of memory.
        scene_of = self._scene_finder() if self.samples.objects else None
        return find_clusters(self.facts, items, self.samples, scene_of)

    def _scene_finder(self) -> SceneOf:
        objects, images = self.placement.objects, self.roles[0].items
        owners = np.append(images, [NO_ITEM])[objects.rows]  # The last place takes NO_ROW.
        order = np.lexsort((objects.classes, owners))
        owners = owners[order]
        # In a split without objects, such as a test set, no picture is known to be empty.
        splits = self.split_codes().codes
        is_known = self._flags(images[np.isin(splits, splits[objects.rows[objects.rows >= 0]])])

        def scene_of(item: int) -> Scene | None:
            if not is_known[item]:
                return None
            first, end = np.searchsorted(owners, np.array([item, item + 1], owners.dtype))
            own = order[first:end]
            boxes = self.placement.corners[own] / np.tile(self.placement.sizes[own], 2)
            # A faulty box may be of any size, or inside out.
            corners = np.sort(boxes.clip(0, 1).reshape(-1, 2, 2), axis=1).reshape(-1, 4)
            return Scene(objects.classes[own], corners - 0.5)

        return scene_of

    @cached_property
    def placement(self) -> Placement:
        assert self.samples.objects is not None
        return self.place(self.samples.objects)

    def place(self, objects: Objects) -> Placement:
        items = self.roles[0].items
        records = self.facts.records[["width", "height", "orientation"]][items]
        return Placement(objects, records, self.usable[items] & (items != NO_ITEM))

    @cached_property
    def classes(self) -> Labelling | None:
        """The classes of the objects if they have any, or else the rows' labels."""
        objects, labels = self.samples.objects, self.samples.labels
        if objects is not None and objects.written_classes:
            return of_objects(objects)
        return of_labels(labels) if labels else None

    def kept_occurrences(self, classes: Labelling) -> Flags:
        kept = self.kept[classes.rows]
        return kept if classes.objects is None else kept & ~self.dropped_objects[classes.objects]

    def roles_of(self, kind: RoleKind) -> list[Role]:
        return [role for role in self.roles if role.kind == kind]

    @property
    def rows_are_objects(self) -> bool:
        """In a table, an object can only go with its row. Elsewhere a row is the image."""
        return not (self.placement.conventions.name or self.samples.needs_objects)

    def mask_of(self, item: int) -> MaskValues | None:
        packed = self.facts.mask_values
        return MaskValues.unpack(packed[item]) if item in packed else None

    def observed(self, observation: Observation) -> Indices:
        return np.fromiter(self.facts.observed.get(observation, ()), np.int64)

    def is_ignored(self, rule: str, role: Role) -> bool:
        return for_role(self.settings.severities.get(rule, {}), role.name) == "ignore"

    def loaders_of(self, role: Role) -> Sequence[object]:
        """The loaders that the user named for a role. Partners take the image's."""
        loaders = self.settings.loader
        return for_role(loaders, role.name) or for_role(loaders, self.roles[0].name) or ()

    def has_user_loader(self, role: Role) -> bool:
        """Whether the user's own function loads this role, and not only a built-in loader."""
        loaders = for_role(self.settings.loader, role.name) or ()
        return any(callable(loader) or ":" in loader for loader in loaders)

    def distinct(self, items: Indices) -> Indices:
        return np.flatnonzero(self._flags(items)[:NO_ITEM])

    def whole_items(self, role: Role) -> Indices:
        """Return the distinct files of this role, in rows still kept, that gave a picture."""
        items = self.distinct(role.items[self.kept])
        return items[self.usable[items]]

    def hits(
        self, role: Role, items: Indices, message: Callable[[int], Text], remedy: Text = ""
    ) -> Hits:
        """Make a finding on each kept row that names one of these files, with its message."""
        flags = self._flags(items)
        flags[self._skipped] = False
        rows = np.flatnonzero(flags[role.items] & self.kept & (role.items != NO_ITEM))
        shared: dict[Text, Text] = {}
        texts = map(message, role.items[rows].tolist())
        return Hits(rows, [shared.setdefault(text, text) for text in texts], role, remedy=remedy)

    def hits_of(self, role: Role, messages: Mapping[int, Text], remedy: Text = "") -> Hits:
        return self.hits(role, np.fromiter(messages, np.int64), messages.__getitem__, remedy)

    def judged_pairs(self, role: Role, judged: Flags) -> Indices:
        """Return the kept rows whose image and whose file of this role are both flagged."""
        return np.flatnonzero(self.kept & judged[self.roles[0].items] & judged[role.items])

    def without_skipped_rows(self) -> "Evidence":
        """Count each row with a skipped file as not checked, since it is not known to be good."""
        flags = self._flags(self._skipped)
        unproved = self.kept & np.any([flags[role.items] for role in self.roles], axis=0)
        following = self.with_kept(self.kept & ~unproved, self.dropped_objects)
        samples = replace(self.samples, checked=self.samples.checked & ~unproved)
        vars(following).update(samples=samples, sampled=self.sampled)
        return following

    def _flags(self, items: Indices) -> Flags:
        flags = np.zeros(len(self.paths) + 1, bool)  # The last place takes NO_ITEM.
        flags[items] = True
        return flags

    def size_text(self, item: int) -> str:
        record = self.facts.records[item]
        return f"{record['width']}x{record['height']}"

    def split_codes(self) -> Categories:
        """Return the splits or, if there are none, one split named "all"."""
        return self.samples.splits or Categories("", ["all"], np.zeros(len(self.kept), np.int8))
