"""A dataset's folders as a tree. Each name in it stands for a split, a class, both or neither."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from preflight.model.vocabulary.splits import split_of
from preflight.model.vocabulary.words import only_says_pictures
from preflight.storage.listing import PathParts


@dataclass(eq=False)
class Node:
    path: PathParts
    parent: Node | None = field(default=None, repr=False)  # The top has none.
    children: list[Node] = field(default_factory=list, repr=False)
    named_split: str = ""  # As it is spelled, so that `valid` does not become `val`.
    label: str = ""
    # Of a class's images, which may lie in folders inside it.
    image_names: list[str] = field(default_factory=list, repr=False)
    has_partners: bool = False

    @property
    def name(self) -> str:
        return self.path[-1] if self.path else ""

    @property
    def own_split(self) -> str:
        """The class `train` is no split, while the class `cats` of cats_test is in one."""
        return "" if self.label == self.name else self.named_split

    @property
    def split(self) -> str:
        """The innermost one on the way to it."""
        return next((each.own_split for each in self.upwards() if each.own_split), "")

    @property
    def outer_split(self) -> str:
        return self.parent.split if self.parent else ""

    def upwards(self) -> Iterator[Node]:
        node: Node | None = self
        while node:
            yield node
            node = node.parent


Tree = dict[PathParts, Node]


def grow_tree(folders: Iterable[PathParts]) -> Tree:
    """These folders, and all those on the way to them."""
    tree: Tree = {(): Node(())}
    for folder in folders:
        for path in (folder[:end] for end in range(1, len(folder) + 1)):
            if path not in tree:
                parent = tree[path[:-1]]
                tree[path] = Node(path, parent)
                parent.children.append(tree[path])
    return tree


def families_of(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    """The nodes by their parent."""
    families = defaultdict(list)
    for node in nodes:
        if node.parent:
            families[node.parent].append(node)
    return dict(families)


def without_plain_end(folder: PathParts) -> PathParts:
    """The folder without last names that only say pictures, so that cat/images gives cat."""
    while folder and only_says_pictures(folder[-1]) and not split_of(folder[-1]):
        folder = folder[:-1]
    return folder
