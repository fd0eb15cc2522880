"""The rule about memory that rises with each sample."""

from collections.abc import Iterator

from preflight.message import Option
from preflight.model.findings import Severity
from preflight.model.memory_growth import steady_growth
from preflight.rules import needs
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Outcome
from preflight.rules.rule import ForPythonDataset, Phase, rule


def _has_readings(data: Evidence) -> bool:
    return bool(data.facts.loads.memory)


@rule(
    "memory-growth",
    Severity.WARNING,
    Phase.DATASET,
    meaning=[
        "Memory rises with each sample that your dataset or ",
        Option("loader"),
        " function loads, and does not level off. Gives the bytes a sample, and the sample at "
        "which this machine would be full.",
    ],
    why="Training runs well for some thousand samples, and then the system kills it.",
    remedy="Keep no loaded sample in a list, a dictionary or an unbounded cache. To skip bad "
    "samples, use Subset(dataset, report.kept) and no wrapper.",
    needs=[needs.Need(_has_readings, needs.USER_CODE.why_skipped)],
    python_dataset=ForPythonDataset(needs=[needs.Need(_has_readings, "no sample was loaded")]),
    stops_training=True,
)
def memory_growth(data: Evidence) -> Iterator[Outcome]:
    loads = data.facts.loads
    # A worker that saw fewer samples may not have filled a cache.
    readings = max(loads.memory.values(), key=lambda each: each[-1])
    growth = steady_growth(readings)
    if growth:
        full = int(loads.available_bytes / growth)
        total = len(data.samples.checked)
        when = "within the first epoch" if full < total else f"and an epoch has {total:,}"
        yield DatasetHit(
            f"Memory rises by {growth:,.0f} bytes a sample, and had not levelled off after "
            f"{readings[-1][0]:,} samples in one worker. This machine would be full at about "
            f"sample {full:,}, {when}."
        )


RULES = (memory_growth,)
