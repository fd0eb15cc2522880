"""The rules as they apply to the user's own dataset. Most are about files, and do not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from preflight.model.findings import Severity
from preflight.model.loads import cut_short
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Hits, Outcome, Skipped
from preflight.rules.python_dataset.batching import odd_sample
from preflight.rules.python_dataset.memory import memory_growth
from preflight.rules.python_dataset.ranges import odd_range
from preflight.rules.rule import Judge, Rule

RULES = (odd_sample, odd_range, memory_growth)

_RARE = 0.05
_LEAVE_OUT = "or train on Subset(dataset, report.kept)."
# An empty remedy stays as it is.
_REMEDIES = {
    **dict.fromkeys((rule.text.name for rule in RULES), ""),
    **dict.fromkeys(("non-finite", "ragged-batch", "last-batch", "internal-error"), ""),
    **dict.fromkeys(("mask-values", "dropped-by-review"), ""),
    "loader-failed": f"Mend the code or the data, {_LEAVE_OUT}",
    "decoder-crash": f"Replace the files that these samples read, {_LEAVE_OUT}",
    "timeout": "Find what these samples wait for or, if they are only slow, raise --timeout.",
    "over-limit": "Raise --memory-limit, or load less at once.",
    "storage-error": "Remove what ended the stream, and run again. "
    "If it has no end, check its start with --sample 1000.",
    "empty-box": "Leave out such boxes after your transforms. torchvision's detectors stop on one.",
    "wrong-size": "Resize the samples in your transforms, or change the expectation.",
    "wrong-mode": 'Convert images as you load them, as with .convert("RGB"). '
    "Give masks one class id for each pixel.",
    "unknown-class": "Correct the labels, or add the class to --classes.",
}


def for_dataset(rules: Sequence[Rule], data: Evidence) -> Sequence[Rule]:
    return [_adapted(rule) for rule in rules] if data.facts.loads.traits else rules


def _adapted(rule: Rule) -> Rule:
    if (remedy := _REMEDIES.get(rule.text.name)) is None:
        return replace(rule, judge=lambda _: [Skipped("does not apply to your own dataset")])
    judges: dict[str, Judge] = {
        "storage-error": partial(_rest_of_stream, rule.judge),
        "empty-box": partial(_empty_boxes, rule.judge),
        "last-batch": partial(_last_batch, rule.judge),
    }
    text = replace(rule.text, remedy=remedy or rule.text.remedy)
    return replace(rule, text=text, judge=judges.get(text.name, rule.judge))


def _last_batch(judge: Judge, data: Evidence) -> Iterator[Outcome]:
    if not (data.facts.loads.traits and data.facts.loads.traits.drop_last):
        yield from judge(data)


def _empty_boxes(judge: Judge, data: Evidence) -> Iterator[Outcome]:
    """Their format is a guess, so this only warns. Where many are empty, they are padding."""
    objects = data.samples.objects
    if not objects or objects.conventions.box_format != "xyxy":
        yield Skipped("needs boxes as two corners in pixels")
    elif data.placement.empty.mean() > _RARE:
        yield Skipped("takes so many empty boxes for padding")
    else:
        # The boxes shown come from a second load, in which they may be numbered otherwise.
        found = (each for each in judge(data) if isinstance(each, Hits))
        yield from (replace(each, default=Severity.WARNING, objects=None) for each in found)


def _rest_of_stream(judge: Judge, data: Evidence) -> Iterator[Outcome]:
    """Of a stream that states no length, the rest has no rows."""
    yield from judge(data)
    if (reached := data.facts.loads.cut_at) and reached == data.samples.checked.sum():
        yield DatasetHit(cut_short(reached, data.facts.loads.was_interrupted))


def stream_notice(data: Evidence) -> Iterator[str]:
    if reached := data.facts.loads.cut_at:
        yield cut_short(reached, data.facts.loads.was_interrupted)
