"""What the summary says of volumes, and of stores, which are never rewritten."""

import textwrap
from collections.abc import Iterator

from preflight.model.dataset import Dataset
from preflight.model.findings import Findings
from preflight.model.observations import Observation
from preflight.model.wording import quoted, redact
from preflight.rules.evidence import Evidence
from preflight.storage.locations import INSIDE

_LOOP = 'for store, rows in pandas.read_csv("cleaned.csv", dtype={"store": str}).groupby("store"):'


def notices(dataset: Dataset, data: Evidence, findings: Findings) -> Iterator[str]:
    index = [rule.name for rule in findings.rules].index(Observation.DAMAGED_STORE)
    found = findings.table[findings.table["rule"] == index]
    paths = (
        data.paths[item] if item >= 0 else findings.folders.get(message, "")
        for item, message in found[["item", "message"]].tolist()
    )
    if stores := list(dict.fromkeys(redact(path).partition(INSIDE)[0] for path in paths)):
        how = "as the note below shows" if _recipe(dataset, data) else "by the cleaned table"
        yield (
            f"Read whole, a damaged store still fails, ends early or gives wrong pictures: "
            f"{quoted(stores)}. Replace it, or read only the kept records, {how}."
        )


def notes(dataset: Dataset, data: Evidence, findings: Findings) -> Iterator[str]:
    """The lines after the first are code."""
    if len(slices := data.facts.records["frames"][list(data.facts.volumes)]):
        span = " to ".join(dict.fromkeys(f"{n:,}" for n in (slices.min(), slices.max())))
        if slices.max() > 1:
            yield f"Volumes have {span} slices. The sizes shown are those of one slice."
    has_damage = any(notices(dataset, data, findings))
    if (recipe := _recipe(dataset, data)) and (has_damage or not data.kept.all()):
        imports, _, body = recipe.partition("\n")
        lines = f"{imports}\n{_LOOP}\n{textwrap.indent(body, '    ')}"
        yield f"The stores are unchanged. To read only the kept records, from the root:\n{lines}"


def _recipe(dataset: Dataset, data: Evidence) -> str:
    is_useful = data.kept.any() and not data.sampled
    return dataset.recipe if is_useful else ""
