"""Tell which pictures of a folder are not samples of their own, and what they are instead.

A mark is a folder's name, a regular word of file names, or an extension. The files with a mark are
partners if they have namesakes without it, and the mark or their pixels give them a role. Class
folders that each count from 1 have namesakes too, but nothing gives them a role.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice

from preflight.infer.join import Join
from preflight.infer.namesakes import ProbedPairs, marks_samples, probe_pairs
from preflight.infer.pixels import PROBED_PAIRS, Pair, Pixels
from preflight.infer.series import Series
from preflight.model.majority import at_least_half
from preflight.model.vocabulary.folders import is_models_output
from preflight.model.vocabulary.roles import (
    NamedRole,
    PictureKind,
    is_input_word,
    is_later_view,
    mentions_mask,
    role_of,
)
from preflight.model.vocabulary.splits import is_split_folder
from preflight.model.vocabulary.words import (
    only_says_pictures,
    says_images,
    words,
)

_LEAST_CAMERA_SHARE = 0.15  # Of the pictures, for a second camera among up to six.
_MOST_NAMED_MARKS, _MOST_OTHER_MARKS = 64, 8
_MOST_CHANNELS = 16  # Of one sample, each in a folder of its own. More folders are classes.
_MOST_PROBED_FOLDERS = 8  # For copies. Each costs a few decodings.
_KINDS_IN_ORDER = ("preview", "mask", "target", "image")  # results/mask_1.png is no label.
_LOSSY = (".jpg", ".jpeg")
_DRAFTS = frozenset([".psd"])  # Masks are painted in these, and then exported.


@dataclass
class Roles:
    kinds: dict[Series, PictureKind] = field(default_factory=dict)
    lookalikes: list[Pair] = field(default_factory=list)  # They may be partners or classes.


def name_roles(series: Sequence[Series], pixels: Pixels) -> Roles:
    roles, join = Roles(), Join(series)
    tried = 0
    for mark, with_mark in _marks_to_try(series):
        marked = [each for each in with_mark if each not in roles.kinds]
        named = role_of(mark)
        if named and named.kind == "mask":
            marked = _without_copies(mark, marked, join, pixels)
        if not marked or len(marked) + len(roles.kinds) == len(series):
            continue
        probed = probe_pairs(mark, marked, join, roles.kinds)
        if probed is None:
            if named and _are_stray_partners(named, marked, series, pixels):
                roles.kinds.update(dict.fromkeys(marked, named.kind))
            continue
        tried += not named
        if tried > _MOST_OTHER_MARKS:
            break
        kind = _kind(mark, named, probed, pixels)
        if _may_be_chance(mark, named, kind) and _are_few(marked, series, roles.kinds):
            kind = None
        if kind:
            roles.kinds.update(dict.fromkeys(marked, kind))
        elif mark.endswith("/") and _may_be_pairs(probed, pixels):
            roles.lookalikes.append(probed.pairs[len(probed.pairs) // 2])
    if not roles.kinds:
        roles.kinds.update(dict.fromkeys(_second_domain(series, join, pixels), "target"))
        roles.lookalikes = [] if roles.kinds else roles.lookalikes
    roles.kinds.update(dict.fromkeys(further_images(series, roles.kinds), "image"))
    if "mask" in {kind for each, kind in roles.kinds.items() if not _is_output(each)}:
        roles.kinds = {each: _beside_masks(each, kind) for each, kind in roles.kinds.items()}
    return roles


def _beside_masks(series: Series, kind: PictureKind) -> PictureKind:
    """The masks are what is to be learned, so pred/ holds answers and after/ a second input."""
    if _is_output(series):
        return "preview"
    return "image" if kind == "target" and any(map(is_later_view, series.marks)) else kind


def _is_output(series: Series) -> bool:
    return is_models_output("/".join([*series.folder[-1:], " ".join(series.tokens)]))


def _without_copies(mark: str, marked: list[Series], join: Join, pixels: Pixels) -> list[Series]:
    """People copy the images to where they label them, as to labelled_images/ or labels/imgs/."""
    named = [each for each in marked if each.folder and says_images(each.folder[-1])]
    copies = set()
    for series in named[:_MOST_PROBED_FOLDERS]:
        probed = probe_pairs(mark, [series], join, ())
        if probed and probed.are_copies(pixels):
            copies.add(series)
    return [each for each in marked if each not in copies]


def _may_be_chance(mark: str, named: NamedRole | None, kind: PictureKind | None) -> bool:
    """Whether it takes many files to believe in this role. Masks show in their pixels.

    Among signs, turn_right.png is no second camera, and among captchas, 20hr.png is no target.
    """
    is_named_folder = named is not None and mark.endswith("/")
    if kind == "image":
        return not (named and named.is_sure)
    return kind == "target" and not is_named_folder


def _are_few(marked: list[Series], series: Sequence[Series], taken: Collection[Series]) -> bool:
    untaken = sum(len(each.files) for each in series if each not in taken)
    return sum(len(each.files) for each in marked) < _LEAST_CAMERA_SHARE * untaken


def _second_domain(series: Sequence[Series], join: Join, pixels: Pixels) -> list[Series]:
    """pix2pix keeps inputs in A/ and targets in B/. Beside any other folder they are classes."""
    sides = [{mark.lower() for mark in each.marks} & {"a/", "b/"} for each in series]
    second = [each for each, side in zip(series, sides, strict=True) if side == {"b/"}]
    if not second or not all(sides):
        return []
    mark = "B/" if "B/" in second[0].marks else "b/"
    probed = probe_pairs(mark, second, join, ())
    return second if probed and _may_be_pairs(probed, pixels) else []


def _may_be_pairs(probed: ProbedPairs, pixels: Pixels) -> bool:
    return probed.share_distinctive_keys or probed.are_of_one_scene(pixels)


def further_images(series: Sequence[Series], kinds: Mapping[Series, PictureKind]) -> list[Series]:
    """The series that share a mask or a target with a first image, as a scan's channels do."""
    images = [each for each in series if each not in kinds]
    partners = [each for each in kinds if kinds[each] in ("mask", "target")]
    join = Join(images if partners else ())
    shared: Counter[tuple[Series, Series]] = Counter()
    for partner in partners if join.has_shared_keys else ():
        for link in join.links(partner):
            shared.update((link.images[0], other) for other in link.images[1:])
    differences = {
        (first.marks - other.marks, other.marks - first.marks)
        for (first, other), count in shared.items()
        if at_least_half(count, max(len(first.files), len(other.files)))
    }

    @cache
    def size(marks: frozenset[str]) -> int:
        return sum(len(each.files) for each in images if marks <= each.marks)

    # A few copies in img/ do not make all of pic/ a second channel.
    further = {own for firsts, own in differences if own and at_least_half(size(firsts), size(own))}
    # The marks also hold where there are no masks, as in a test split.
    return [each for each in images if any(marks <= each.marks for marks in further)]


def _marks_to_try(series: Sequence[Series]) -> list[tuple[str, list[Series]]]:
    """Marks that name a role come first. Of equals, the one with more files does."""
    by_mark: defaultdict[str, list[Series]] = defaultdict(list)
    for each in series:
        for mark in each.marks:
            by_mark[mark].append(each)

    def order(mark: str) -> tuple[int, bool, int, str]:
        named = role_of(mark)
        rank = _KINDS_IN_ORDER.index(named.kind) if named else 0
        file_count = sum(len(each.files) for each in by_mark[mark])
        return rank, not (named and named.is_sure), -file_count, mark

    marks = sorted(by_mark, key=order)
    named = [mark for mark in marks if role_of(mark)][:_MOST_NAMED_MARKS]
    others = [mark for mark in marks if not role_of(mark) and not marks_samples(mark)]
    return [(mark, by_mark[mark]) for mark in (*named, *others)]


def _kind(
    mark: str, named: NamedRole | None, probed: ProbedPairs, pixels: Pixels
) -> PictureKind | None:
    is_named_so = named is not None and (named.is_sure or named.kind == "mask")
    if not is_named_so and _is_among_classes(probed, pixels):
        return None
    return _named_kind(named, probed, pixels) if named else _unnamed_kind(mark, probed, pixels)


def _is_among_classes(probed: ProbedPairs, pixels: Pixels) -> bool:
    """Class folders that each count from 1 are not a scan's channels, nor a mask for each organ."""
    if not probed.siblings or probed.share_distinctive_keys:
        return False
    if any(marks_samples(mark) for mark in probed.image_marks if mark.endswith("/")):
        return False
    if probed.sibling_count > _MOST_CHANNELS:
        return True
    are_masks_too = pixels.are_regions(list(chain.from_iterable(probed.siblings)))
    return not (are_masks_too or pixels.show_same_scenes(probed.siblings))


def _named_kind(named: NamedRole, probed: ProbedPairs, pixels: Pixels) -> PictureKind | None:
    """The kind of the files whose mark names a role, or None if they are samples after all.

    `mask/` may be a class of photos, `gt/` may hold targets, and `clean/` may be either.
    """
    others = [other for _, other in probed.pairs]
    # Beside `Bar chart/`, `Flow chart/` is a class. An extension starts with a dot.
    image_names = [mark for mark in probed.image_marks if not mark.startswith(".")]
    is_beside_images = any(map(marks_samples, image_names)) and not any(
        map(mentions_mask, image_names)
    )
    if named.kind != "mask":
        if named.may_be_masks and _look_like_masks(probed, pixels):
            return "mask"
        is_plain = is_beside_images or not image_names or "_0000" in image_names
        # Two cameras far apart show little in common. Beside forward/, right/ is a class.
        is_stereo = named.kind == "image" and is_beside_images and probed.is_one_to_one
        image_words = words(" ".join(image_names))
        is_named_after_them = is_beside_images and image_words < words(
            " ".join(probed.partner_marks)
        )
        is_settled = (named.is_sure and is_plain) or is_stereo or is_named_after_them
        return named.kind if is_settled or probed.are_of_one_scene(pixels) else None
    is_beside_jpeg = any(mark.lower() in _LOSSY for mark in probed.image_marks)
    is_plain = is_beside_images or (is_beside_jpeg and not image_names)
    if is_plain and named.is_sure:
        # 7-with-mask.jpg beside 7.jpg is another photo. A soft mask has its image's size.
        are_photos = not pixels.may_have_same_sizes(probed.pairs) and pixels.are_rich(others)
        return None if are_photos and not probed.are_of_one_scene(pixels) else "mask"
    if pixels.are_rich(others):
        says_mask = "mask" in words(" ".join(probed.partner_marks))
        if says_mask and probed.are_copies(pixels):
            return "preview"  # with_mask/7.jpg was gathered in one folder as mask_7.jpg.
        is_class = says_mask or (named.is_sure and not is_plain)
        return None if is_class and not probed.are_of_one_scene(pixels) else "target"
    return "mask" if is_plain or pixels.are_flat(others) else None


def _unnamed_kind(mark: str, probed: ProbedPairs, pixels: Pixels) -> PictureKind | None:
    if not _DRAFTS.isdisjoint(map(str.lower, probed.partner_marks)):
        return None
    if _look_like_masks(probed, pixels):
        return "mask"
    is_beside_inputs = any(map(is_input_word, probed.image_marks))
    is_input = any(map(is_input_word, probed.partner_marks))
    # Beside blurred/, speckle/ is one more of many edits.
    may_be_target = is_beside_inputs and not is_input and not probed.siblings
    # Squares that were cut from raw/ are the samples themselves.
    if may_be_target and pixels.have_same_shapes(probed.pairs) and probed.are_of_one_scene(pixels):
        # Beside the left camera, `center` is another one.
        return "image" if "left" in words(" ".join(probed.image_marks)) else "target"
    # 7_real.jpg and 7_mean.jpg are one sample, while 7.jpg and 7_copy.jpg are copies.
    differences = probed.image_marks | probed.partner_marks
    is_in_one_folder = not any(each.endswith("/") for each in differences)
    is_in_names = is_in_one_folder and mark.isalpha() and any(map(str.isalpha, probed.image_marks))
    if is_in_names and probed.is_one_to_one and probed.are_of_one_scene(pixels):
        return "image"
    return None


def _look_like_masks(probed: ProbedPairs, pixels: Pixels) -> bool:
    images, others = zip(*probed.pairs, strict=True)
    return (
        pixels.may_be_masks(probed.pairs)
        and pixels.are_regions(others)
        and not pixels.are_flat(images)
    )


def _are_stray_partners(
    named: NamedRole, marked: list[Series], series: Sequence[Series], pixels: Pixels
) -> bool:
    """Whether these are masks or depth maps, although no image has their names."""

    def some_files(chosen: Sequence[Series]) -> list[str]:
        paths = (path for each in chosen for path in each.files.values())
        return list(islice(paths, PROBED_PAIRS))

    excluded = set(marked)
    rest = [each for each in series if each not in excluded]
    if named.kind == "target" and not named.may_be_masks:
        places = {each.folder[-1] for each in rest if each.folder and not role_of(each.folder[-1])}
        plain = set(filter(only_says_pictures, places))
        # A loose test/, or a few try-outs in images/, may lie beside the class `Flow chart`.
        homes = {name for name in plain if not is_split_folder(name)}
        in_homes = sum(len(each.files) for each in rest if homes.intersection(each.folder[-1:]))
        are_as_many = at_least_half(in_homes, sum(len(each.files) for each in marked))
        return bool(plain) and (plain == places or are_as_many)
    return (
        named.kind == "mask"
        and pixels.are_flat(some_files(marked))
        and not pixels.are_flat(some_files(rest))
    )
