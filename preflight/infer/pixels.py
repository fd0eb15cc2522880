"""Ask the pixels of a few files what their names leave open. Only the workers decode."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from preflight.model.facts import Facts, MaskValues
from preflight.model.majority import mostly

# Has the workers read these paths under a root, as masks or as images. Item n is path n.
Probe = Callable[[str, list[str], bool], Facts]
Pair = tuple[str, str]  # An image, and a file of the same key.

_FEW_VALUES = 16  # JPEG smears each of a mask's values over several.
_FLAT_SHARE, _RICH_SHARE = 0.9, 0.7
_LEAST_CORRELATION = 0.5
_LARGEST_PIXELS = 50_000_000  # Counting the colours of a slide would take minutes.


def no_probe(root: str, paths: list[str], as_masks: bool) -> Facts:
    return Facts.blank(len(paths))


@dataclass(frozen=True)
class Pixels:
    """A file that does not decode has no vote."""

    root: str = ""
    probe: Probe = no_probe

    def are_flat(self, paths: Sequence[str]) -> bool:
        """They are regions of a few values, as masks are."""
        return mostly(share >= _FLAT_SHARE for share in self._flat_shares(paths))

    def are_rich(self, paths: Sequence[str]) -> bool:
        """They have far too many values for masks."""
        return mostly(share < _RICH_SHARE for share in self._flat_shares(paths))

    def _flat_shares(self, paths: Sequence[str]) -> list[float]:
        """The share of each file that its commonest values cover."""
        records = self.probe(self.root, list(paths), False).records
        is_small = records["width"].astype(float) * records["height"] <= _LARGEST_PIXELS
        usable = [path for path, ok in zip(paths, records["whole"] & is_small, strict=True) if ok]
        facts = self.probe(self.root, usable, True)
        shares = []
        for item in filter(facts.mask_values.__contains__, range(len(usable))):
            counts = np.sort(MaskValues.unpack(facts.mask_values[item]).counts)
            shares.append(counts[-_FEW_VALUES:].sum() / max(counts.sum(), 1))
        return shares

    def may_be_masks(self, pairs: Sequence[Pair]) -> bool:
        """A quick test: each has its image's size, and another format or far fewer bytes."""
        images, others = np.split(self._facts(pairs).records, 2)
        has_size = (images["width"] == others["width"]) & (images["height"] == others["height"])
        is_unlike = (images["format"] != others["format"]) | (images["mode"] != others["mode"])
        is_lighter = 2 * others["bytes"] < images["bytes"]
        return mostly((has_size & (is_unlike | is_lighter))[images["whole"] & others["whole"]])

    def show_same_scenes(self, pairs: Sequence[Pair]) -> bool:
        """Each is like its own image, and more so than like the other pairs' images."""
        measures = self._facts(pairs).measures
        cells = measures["signature"][np.arange(len(measures))].reshape(len(measures), -1)
        cells = cells - cells.mean(axis=1, keepdims=True)
        cells /= np.maximum(np.linalg.norm(cells, axis=1, keepdims=True), 1e-9)
        images, others = np.split(cells, 2)
        correlations = others @ images.T
        own = correlations.diagonal()
        return mostly((own >= _LEAST_CORRELATION) & (own >= correlations.max(axis=1)))

    def _facts(self, pairs: Sequence[Pair]) -> Facts:
        """Those of the images, then those of the other files."""
        images, others = zip(*pairs, strict=True)
        return self.probe(self.root, [*images, *others], False)
