"""What the summary says of volumes, and of stores, which are never rewritten."""

import textwrap
from collections.abc import Iterator

from preflight.message import Message, Text
from preflight.model.dataset import Dataset
from preflight.model.findings import Findings
from preflight.model.observations import Observation
from preflight.model.wording import quoted_paths, store_name
from preflight.rules.evidence import Evidence
from preflight.summarise.counts import paths_of

_LOOP = 'for store, rows in pandas.read_csv("cleaned.csv", dtype={"store": str}).groupby("store"):'


def notices(dataset: Dataset, data: Evidence, findings: Findings) -> Iterator[Text]:
    paths = paths_of(data, findings, Observation.DAMAGED_STORE)
    stores = list(dict.fromkeys(map(store_name, paths)))
    if stores:
        how = "as the note below shows" if _recipe(dataset, data) else "by the cleaned table"
        yield Message(
            "Read whole, a damaged store still fails, ends early or gives wrong pictures: ",
            quoted_paths(stores),
            ".",
            remedy=f"Replace it, or read only the kept records, {how}.",
        )


def notes(dataset: Dataset, data: Evidence, findings: Findings) -> Iterator[Text]:
    """Give the notes on volumes and stores. A note's lines after the first are code."""
    slices = data.facts.records["frames"][list(data.facts.volumes)]
    if slices.max(initial=0) > 1:
        least, most = slices.min(), slices.max()
        span = f"{most:,}" if least == most else f"{least:,} to {most:,}"
        yield f"Volumes have {span} slices. The sizes shown are those of one slice."
    has_damage = bool(paths_of(data, findings, Observation.DAMAGED_STORE))
    recipe = _recipe(dataset, data)
    if recipe and (has_damage or not data.kept.all()):
        imports, _, body = recipe.partition("\n")
        code = f"{imports}\n{_LOOP}\n{textwrap.indent(body, '    ')}"
        yield f"The stores are unchanged. To read only the kept records, from the root:\n{code}"


def _recipe(dataset: Dataset, data: Evidence) -> str:
    is_useful = data.kept.any() and not data.sampled
    return dataset.recipe if is_useful else ""
