"""Ask the pixels of a few files what their names leave open. Only the workers decode."""

from collections.abc import Callable, Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.model.facts import Facts, MaskValues
from preflight.model.majority import mostly, over_half, spread
from preflight.model.measures import LOSSY_FORMATS

# Has the workers read these paths under a root, as masks or as images. Item n is path n.
Probe = Callable[[str, list[str], bool], Facts]
Pair = tuple[str, str]  # An image, and a file of the same key.

PROBED_PAIRS = 4
MATCHED_PAIRS = 8  # Of so many pairs, most match by chance once in a thousand times.

_FEW_VALUES = 16  # JPEG smears each of a mask's values over several.
_FLAT_SHARE, _RICH_SHARE = 0.9, 0.7
_MOST_STEPS = 0.25  # The share of a mask's pixels that differ from the one before.
_SCENE_CORRELATION, _COPY_CORRELATION = 0.5, 0.99
_SHAPE_TOLERANCE = 0.05
_PROBED_SHAPES, _STRIP_ASPECT = 8, 2
_LARGEST_PIXELS = 50_000_000  # Counting the colours of a slide would take minutes.


def no_probe(root: str, paths: list[str], as_masks: bool) -> Facts:
    return Facts.blank(len(paths))


class Pixels(NamedTuple):
    """Answers questions about a few pictures by majority. One that does not decode has no vote."""

    root: str = ""
    probe: Probe = no_probe

    def are_flat(self, paths: Sequence[str]) -> bool:
        """Whether a few values cover nearly all of each, as in masks."""
        return mostly(_flat_share(each) >= _FLAT_SHARE for each in self._values(paths))

    def are_rich(self, paths: Sequence[str]) -> bool:
        """Whether they have far too many values for masks."""
        return mostly(_flat_share(each) < _RICH_SHARE for each in self._values(paths))

    def are_regions(self, paths: Sequence[str]) -> bool:
        """Whether they are flat and show regions. Blank photos are flat too, but noisy or even."""
        values = self._values(paths)
        is_calm = mostly(each.borders.steps <= _MOST_STEPS * each.borders.pixels for each in values)
        flat = [each for each in values if _flat_share(each) >= _FLAT_SHARE]
        are_flat = over_half(len(flat), len(values))
        return are_flat and is_calm and any(len(each.values) > 1 for each in flat)

    def _values(self, paths: Sequence[str]) -> list[MaskValues]:
        records = self.probe(self.root, list(paths), False).records
        is_small = records["width"].astype(float) * records["height"] <= _LARGEST_PIXELS
        usable = [path for path, ok in zip(paths, records["whole"] & is_small, strict=True) if ok]
        packed = self.probe(self.root, usable, True).mask_values
        return [MaskValues.unpack(packed[item]) for item in range(len(usable)) if item in packed]

    def are_strips(self, paths: Sequence[str]) -> bool:
        """Whether they are shaped like a word or a line of text."""
        sizes = self.sizes(spread(paths, _PROBED_SHAPES))
        return mostly(width >= _STRIP_ASPECT * height for width, height in sizes if height)

    def sizes(self, paths: Sequence[str]) -> NDArray[np.float64]:
        """A row of width and height for each, which are 0 where it does not decode."""
        records = self.probe(self.root, list(paths), False).records
        sizes = np.column_stack([records["width"], records["height"]])
        return np.asarray(sizes * records["whole"][:, None], np.float64)

    def may_be_masks(self, pairs: Sequence[Pair]) -> bool:
        """Whether most have their image's size, and are unlike it or far lighter.

        A JPEG file must be black and white too, since plain photos are as flat as its masks.
        """
        images, others = self._records(pairs)
        has_size = _have_one_size(images, others)
        is_unlike = (images["format"] != others["format"]) | (images["mode"] != others["mode"])
        is_lighter = 2 * others["bytes"] < images["bytes"]
        is_lossless = ~np.isin(others["format"], [each.encode() for each in LOSSY_FORMATS])
        fits, votes = has_size & (is_unlike | is_lighter), images["whole"] & others["whole"]
        if mostly((fits & is_lossless)[votes]):
            return True
        paths = [other for _, other in pairs]
        return mostly(fits[votes]) and mostly(map(_is_black_and_white, self._values(paths)))

    def may_have_same_sizes(self, pairs: Sequence[Pair]) -> bool:
        """Whether any has its image's size, or cannot be read and so may have it."""
        images, others = self._records(pairs)
        return bool((_have_one_size(images, others) | ~(images["whole"] & others["whole"])).any())

    def have_same_shapes(self, pairs: Sequence[Pair]) -> bool:
        """Whether most have their image's proportions, at any scale."""
        records = self._records(pairs)
        images, others = records["width"] / np.maximum(records["height"], 1)
        return mostly(np.isclose(images, others, rtol=_SHAPE_TOLERANCE))

    def show_same_scenes(self, pairs: Sequence[Pair]) -> bool:
        """Whether most pictures correlate well with their own image, and best with that one."""
        images, others = self._signatures(pairs)
        return _match_their_own(images, others, _SCENE_CORRELATION)

    def vary_together(self, pairs: Sequence[Pair]) -> bool:
        """The same for what sets each apart from its side, where fog or holes hide the scenes."""
        if len(pairs) < MATCHED_PAIRS:
            return False
        images, others = (_unit(side - side.mean(axis=0)) for side in self._signatures(pairs))
        return _match_their_own(images, others, 0)

    def copies(self, pairs: Sequence[Pair]) -> set[Pair]:
        """The pairs whose two files have the same bytes, or are one picture at two sizes."""
        if not pairs:
            return set()
        images, others = self._records(pairs)
        is_identical = images["digest"].astype(bool) & (images["digest"] == others["digest"])
        # At one size, two frames of a fixed camera would pass for copies.
        is_resized = ~_have_one_size(images, others)
        is_alike = np.multiply(*self._signatures(pairs)).sum(axis=1) >= _COPY_CORRELATION
        return set(compress(pairs, is_identical | (is_resized & is_alike)))

    def _records(self, pairs: Sequence[Pair]) -> NDArray[np.void]:
        facts, items = self._facts(pairs)
        return np.asarray(facts.records[items])

    def _signatures(self, pairs: Sequence[Pair]) -> NDArray[np.float64]:
        """They are scaled so that the dot product of two is their correlation."""
        facts, items = self._facts(pairs)
        cells = facts.measures["signature"][items.ravel()].reshape(*items.shape, -1)
        return _unit(cells - cells.mean(axis=2, keepdims=True))

    def _facts(self, pairs: Sequence[Pair]) -> tuple[Facts, NDArray[np.intp]]:
        """With the images' items in one row, and the other files' in a second."""
        paths = list(dict.fromkeys(chain.from_iterable(pairs)))
        item_of = {path: item for item, path in enumerate(paths)}
        items = np.array([[item_of[path] for path in pair] for pair in pairs]).T
        return self.probe(self.root, paths, False), items


def _match_their_own(
    images: NDArray[np.float64], others: NDArray[np.float64], least: float
) -> bool:
    correlations = others @ images.T
    with_image = correlations.diagonal()
    return mostly((with_image > least) & (with_image >= correlations.max(axis=1)))


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each gets the length 1, but for what is only an error of rounding."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > 1e-9)


def _have_one_size(images: NDArray[np.void], others: NDArray[np.void]) -> NDArray[np.bool_]:
    return np.asarray((images["width"] == others["width"]) & (images["height"] == others["height"]))


def _is_black_and_white(mask: MaskValues) -> bool:
    black = mask.counts[mask.values < _FEW_VALUES].sum()
    white = mask.counts[mask.values > 255 - _FEW_VALUES].sum()
    is_gray = not mask.colour_coded
    return bool(is_gray and black and white and black + white >= _FLAT_SHARE * mask.counts.sum())


def _flat_share(mask: MaskValues) -> float:
    """The share of the pixels that the commonest values cover."""
    counts = np.sort(mask.counts)
    return float(counts[-_FEW_VALUES:].sum() / max(counts.sum(), 1))
