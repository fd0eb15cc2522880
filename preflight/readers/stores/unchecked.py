"""Warnings about the stores and the fields that a manifest of stores leaves unchecked."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from preflight.infer.picture_fields import EITHER, picture_fields
from preflight.message import Message, Option
from preflight.model.issues import UNREAD_DATA, UNREAD_LABELS, Issue
from preflight.model.majority import mostly, over_half, under_half
from preflight.model.vocabulary.columns import is_annotation_field, is_mask_field, is_picture_field
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.splits import split_words
from preflight.model.wording import counted, quoted, shorten
from preflight.readers.store_names import is_named_like_a_store
from preflight.readers.stores.shards import Shard, pattern_of
from preflight.storage.arrays.array import pickled
from preflight.storage.catalogue import Field

_LABEL_FILES = (".json", ".xml", ".csv", ".txt")
_SEVERAL = 3  # Fewer single pictures may be a mean and a deviation.


def of_fields(shard: Shard, count: int, image: str, used: Collection[str]) -> Iterator[Issue]:
    """Warn of unchecked pictures and labels in the image's split. The shard has `count` rows."""
    catalogue = shard.catalogue
    pictures = picture_fields([catalogue])
    split = split_words(image)
    for name in dict.fromkeys([*catalogue.fields, *catalogue.refused]):
        if not name or name in used or (split and split_words(name) - split):
            continue
        if name in catalogue.refused:
            yield from of_refused(shard, name)
        elif any(name in each.split(EITHER) for each in pictures):
            yield _of_picture_field(shard, name)
        elif is_annotation_field(name):
            yield from _of_label_field(shard, name, count)


def _of_picture_field(shard: Shard, name: str) -> Issue:
    if is_mask_field(name):
        rule, options = UNREAD_LABELS, Message(Option("mask"))
    else:
        rule, options = UNREAD_DATA, Message(Option("image"), " or ", Option("target"))
    message = Message(
        f"The pictures in {quoted([name])} are not checked.",
        remedy=["Name them with ", options, "."],
    )
    return Issue(rule, message, path=shard.name)


def of_refused(shard: Shard, name: str) -> Iterator[Issue]:
    """Warn of a field that the store cannot give."""
    why = shard.catalogue.refused[name]
    message = Message(f"{quoted([name])} is not checked. ", why)
    if is_annotation_field(name):
        yield Issue(UNREAD_LABELS, message, path=shard.name)
    # Most pickles beside the pictures are only names or settings.
    elif why != pickled().message or is_picture_field(name):
        yield Issue(UNREAD_DATA, message, path=shard.name)


def _of_label_field(shard: Shard, name: str, count: int) -> Iterator[Issue]:
    field = shard.catalogue.fields[name]
    if not is_near(field.length, count):
        return  # Such as the list of the classes.
    if field.length != count:
        message = Message(
            f"{quoted([name])} is not read: it has {counted(field.length, 'record')}, beside "
            f"{counted(count, 'row')}.",
            remedy=[
                "If they belong together, name it with ",
                Option("label"),
                " or ",
                Option("mask"),
                ".",
            ],
        )
        yield Issue(UNREAD_LABELS, message, path=shard.name)
    elif not field.is_plain:
        message = Message(
            f"{quoted([name])} is not read: it holds no numbers, text or short lists.",
            remedy=[
                "If it holds masks, name it with ",
                Option("mask"),
                ". Otherwise check it in your own dataset.",
            ],
        )
        yield Issue(UNREAD_LABELS, message, path=shard.name)


def is_near(length: int, count: int) -> bool:
    """Whether a length differs from the count of rows by less than half."""
    return under_half(abs(length - count), count)


def of_set_aside(stores: Sequence[Shard], counts: Collection[int]) -> Iterator[Issue]:
    """Warn of stores that give no rows. `counts` has the rows of each other store, and of all."""
    set_sizes = Counter(pattern_of(store.name) for store in stores)
    for store in stores:
        fields = store.catalogue.fields
        name = posixpath.basename(store.name)
        argument = shorten(store.name)
        shows_pictures = any(each.holds_pictures and not each.is_plain for each in fields.values())
        if shows_pictures and not store.catalogue.is_one_sample:
            if "" in fields:  # Any other belongs to a split that the user did not ask for.
                message = Message(
                    "It is not checked.",
                    remedy=[
                        "Pass ",
                        Option("mask", argument),
                        " or ",
                        Option("target", argument),
                        ".",
                    ],
                )
                yield Issue(UNREAD_LABELS, message, path=store.name)
        elif any(_fits_as_labels(key or name, field, counts) for key, field in fields.items()):
            message = Message(
                "It seems to hold labels, and is not read.",
                remedy=[
                    "Pass ",
                    Option("label", argument),
                    ", with only the store of its pictures as the manifest.",
                ],
            )
            yield Issue(UNREAD_LABELS, message, path=store.name)
        elif store.catalogue.has_single_picture and set_sizes[pattern_of(store.name)] >= _SEVERAL:
            message = Message(
                "It holds one sample, and is not checked.", remedy="List such files in a table."
            )
            yield Issue(UNREAD_DATA, message, path=store.name)


def _fits_as_labels(name: str, field: Field, counts: Collection[int]) -> bool:
    if is_annotation_field(name):
        return any(is_near(field.length, count) for count in counts)
    values = field.values or ()
    if field.length not in counts or not all(isinstance(each, int) for each in values):
        return False
    # Ids do not repeat, and classes do.
    return bool(values) and not over_half(len(set(values)), len(values))


def of_archive(shard: Shard, gives_rows: bool) -> Iterator[Issue]:
    """Warn of the members of an archive that no row stands for."""
    members = shard.catalogue.members
    pictures = sum(map(names_image, members))
    stores = [name for name in members if is_named_like_a_store(name)]
    if len(stores) > pictures and not shard.catalogue.keys:
        message = Message(
            f"The stores inside it are not checked: {quoted(stores)}.", remedy="Unpack it first."
        )
        yield Issue(UNREAD_DATA, message, path=shard.name)
    elif gives_rows:
        return
    elif pictures:
        message = Message(
            "Its pictures are not checked, since it is not a shard.", remedy="Check it on its own."
        )
        yield Issue(UNREAD_DATA, message, path=shard.name)
    elif mostly(name.lower().endswith(_LABEL_FILES) for name in members):
        message = Message(
            "It seems to hold labels, and is not read.",
            remedy="Unpack it and the pictures into one folder, and check that.",
        )
        yield Issue(UNREAD_LABELS, message, path=shard.name)
