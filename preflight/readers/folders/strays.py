"""What ImageFolder and Keras would trip on in a tree of classes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from preflight.model.majority import at_least_half
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.words import is_like_pictures
from preflight.model.wording import counted, quoted
from preflight.storage.listing import Lister, Listing, PathParts


def find_strays(
    class_folders: Collection[PathParts],
    listings: Mapping[PathParts, Listing],
    accounted: Collection[PathParts],
    list_folders: Lister,
) -> Iterator[tuple[PathParts, str]]:
    """`accounted` has the folders with pictures, masks or a report, and all those above them."""
    families = defaultdict(list)
    for folder in class_folders:
        families[folder[:-1]].append(folder)
    yield from _misplaced_classes(set(class_folders))
    for parent, members in families.items():
        # images/ beside depth/ is no tree of classes.
        if len(members) < 2 or at_least_half(
            sum(is_like_pictures(m[-1]) for m in members), len(members)
        ):
            continue
        for name in listings[parent].folders:
            if (*parent, name) not in accounted:
                yield (*parent, name), _false_class(name, listings.get((*parent, name)))
        for folder in members:
            yield from _inside_class(folder, listings[folder], list_folders)


def _misplaced_classes(classes: set[PathParts]) -> Iterator[tuple[PathParts, str]]:
    """cat/dog/ beside dog/ was dragged there by mistake. cat/cat/ does no harm."""
    for folder in sorted(classes):
        outer = folder[:-1]
        if outer in classes and outer[-1] != folder[-1] and (*outer[:-1], folder[-1]) in classes:
            label = quoted([outer[-1]])
            yield folder, f"It lies in another class, so ImageFolder and Keras label it {label}."


def _false_class(name: str, listing: Listing | None) -> str:
    is_bare = listing and not listing.folders and not any(map(names_image, listing.files))
    if is_bare and not name.startswith("."):
        return (
            "This class folder holds no image. ImageFolder raises FileNotFoundError, and Keras "
            "counts a class that has no sample."
        )
    return (
        "ImageFolder takes this folder for a class. It raises FileNotFoundError if it finds no "
        "image there, and otherwise the class numbers shift."
    )


def _inside_class(
    folder: PathParts, listing: Listing, list_folders: Lister
) -> Iterator[tuple[PathParts, str]]:
    if forks := [name for name in listing.files if name.startswith("._") and names_image(name)]:
        yield (
            folder,
            f"Holds {counted(len(forks), 'metadata file')} of macOS: {quoted(forks)}. ImageFolder "
            "and Keras take such a file for an image, and raise when they reach it.",
        )
    unseen = [name for name in listing.files if name.startswith(".") and names_image(name)]
    unseen = sorted(set(unseen).difference(forks))
    if unseen:
        yield folder, f"ImageFolder and Keras load its hidden files, unchecked: {quoted(unseen)}."
    hidden = [(*folder, name) for name in listing.folders if name.startswith(".")]
    for inner, found in zip(hidden, list_folders(hidden), strict=True):
        if found and (count := sum(map(names_image, found.files))):
            images = counted(count, "image")
            yield (
                inner,
                f"ImageFolder and Keras load the {images} in this hidden folder, unchecked.",
            )
