"""The rule about samples whose values are on another scale than the others'."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from preflight.message import Option
from preflight.model.field_roles import pictures_in
from preflight.model.findings import Severity
from preflight.model.loads import Field
from preflight.model.samples import Flags
from preflight.rules import needs
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Outcome
from preflight.rules.python_dataset.sources import sources
from preflight.rules.rule import ForPythonDataset, Phase, rule

_LEAST_SAMPLES = 10
_RARE = 0.1
_TIGHT = 8  # Where the usual peaks lie further apart than this factor, there is no one scale.
_FAR_ABOVE, _FAR_BELOW = 20, 100


def _off_scale(field: Field, lows: NDArray[np.float64], highs: NDArray[np.float64]) -> Flags:
    peaks = np.maximum(-lows, highs)
    varies = lows < highs  # A blank picture or an empty mask fits any scale.
    if varies.sum() < _LEAST_SAMPLES:
        return np.zeros(len(lows), bool)
    least = np.quantile(peaks[varies], _RARE, method="higher")
    most = np.quantile(peaks[varies], 1 - _RARE, method="lower")
    if most > _TIGHT * least:
        return np.zeros(len(lows), bool)
    above = peaks > _FAR_ABOVE * most
    if "float" not in field.dtype:
        # Among class ids, a rare 255 means "ignore". Among 0 and 1, or 8 bits, it is a scale.
        return np.asarray(above & (most == 1 or most > 127))
    is_signed = lows < -most / 2
    is_signed &= np.quantile(lows, _RARE, method="higher") >= 0
    return np.asarray(above | is_signed | (varies & (peaks * _FAR_BELOW < least)))


@rule(
    "odd-range",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning=[
        "A picture from your dataset or ",
        Option("loader"),
        " function has values on another scale than nearly all others, such as 0 to 255 among 0 "
        "to 1.",
    ],
    why="Nothing raises, but its loss and gradients drown those of its batch, or vanish.",
    remedy="Scale every sample the same way, whatever its file's type or depth.",
    needs=[needs.USER_CODE],
    python_dataset=ForPythonDataset(),
)
def odd_range(data: Evidence) -> Iterator[Outcome]:
    loads = data.facts.loads
    for source in sources(data):
        usual = loads.usual_structure(source.loads)
        messages: dict[int, str] = {}
        for field in reversed(pictures_in(usual)):
            owners, spans = loads.range_of(source.name, field.path)
            in_source = np.isin(owners, source.loads)
            owners = owners[in_source]
            lows, highs = spans[in_source].T
            where = f" in {field.name}" if field.path else ""
            odd = np.flatnonzero(_off_scale(field, lows, highs))
            if not len(odd):
                continue
            most = f"{np.median(lows):.4g} to {np.median(highs):.4g}"
            for index in odd:
                span = f"{lows[index]:.4g} to {highs[index]:.4g}"
                messages[int(owners[index])] = (
                    f"{source.subject} has values from {span}{where}, while most have {most}."
                )
        yield source.hits(messages)


RULES = (odd_range,)
