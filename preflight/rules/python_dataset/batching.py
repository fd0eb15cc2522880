"""Will the samples make batches?"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from preflight.model.findings import Severity
from preflight.model.loads import Loads, Structure, Traits
from preflight.model.majority import at_least_half, over_half
from preflight.model.samples import Indices
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Outcome, Skipped
from preflight.rules.python_dataset import collation
from preflight.rules.python_dataset.sources import NEEDS_CODE, Source, sources
from preflight.rules.rule import Phase, rule
from preflight.samples.roles import box_places

_OWN_COLLATE = "Bring them to one shape and type, or give the DataLoader a collate_fn for them."


class _Verdict(NamedTuple):
    odd: dict[int, str]  # By load.
    mixed: dict[int, str]  # These collate, but change the batch's dtype.
    ragged: str  # Most samples differ, so none is to blame.


def _judge(loads: Loads, source: Source) -> _Verdict:
    traits = loads.traits
    if traits and traits.collation == "none":
        return _Verdict({}, {}, "")
    if traits and traits.collation == "custom":
        return _by_own_collate(loads, source.loads)
    codes = np.array(loads.codes)[source.loads]
    distinct, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    # Commonest first, and then by item, so that the order of the workers does not matter.
    order = np.lexsort((firsts, -counts))
    structures = {code: loads.structures[code] for code in distinct[order].tolist()}
    usual = next(iter(structures.values()))
    keys = {code: _key(structure, traits) for code, structure in structures.items()}
    if traits and traits.is_stream and _is_short_batch(structures[int(codes[-1])], usual):
        codes[-1] = distinct[order[0]]
    shares = Counter(map(keys.__getitem__, codes.tolist()))
    ((common, count),) = shares.most_common(1)
    usual = next(structure for code, structure in structures.items() if keys[code] == common)
    others = {code: structure for code, structure in structures.items() if keys[code] != common}
    if not over_half(count, len(codes)) or _is_detection(usual, others.values(), traits):
        example = collation.difference(next(iter(others.values())), usual)
        return _Verdict({}, {}, _ragged(source, example.replace("most", "others"), traits))
    if (field := collation.obstacle(usual)) and _goes_to_torch(traits):
        what = f"{collation.describe(field)} in {field.name}, which default_collate refuses"
        return _Verdict({}, {}, f"Most samples have {what}. Convert it, or pass a collate_fn.")
    odd = {code: collation.difference(structure, usual) for code, structure in others.items()}
    mixed = {}
    for code in () if _is_single(traits) else structures.keys() - others.keys():
        if collation.clash(structure := structures[code], usual):
            odd[code] = collation.difference(structure, usual)
        elif _dtypes(structure) != _dtypes(usual):
            mixed[code] = collation.difference(structure, usual)

    def by_load(clauses: dict[int, str], ending: str) -> dict[int, str]:
        chosen = np.isin(codes, list(clauses))
        pairs = zip(source.loads[chosen].tolist(), codes[chosen].tolist(), strict=True)
        return {load: f"{source.subject} {clauses[code]}{ending}" for load, code in pairs}

    return _Verdict(by_load(odd, "."), by_load(mixed, ", so its batch may change dtype."), "")


def _key(structure: Structure, traits: Traits | None) -> Hashable:
    if _is_single(traits):
        return collation.obstacle(structure) is None
    return collation.form(_unbatched(structure) if traits and traits.is_batched else structure)


def _is_single(traits: Traits | None) -> bool:
    return bool(traits and traits.batch_size == 1)


def _goes_to_torch(traits: Traits | None) -> bool:
    """A stream, a Keras dataset or a loader's result may never meet default_collate."""
    return bool(
        traits and (traits.collation == "default" or not (traits.is_stream or traits.is_batched))
    )


def _is_detection(usual: Structure, others: Iterable[Structure], traits: Traits | None) -> bool:
    """Most pictures may hold one object, and the one with two is no less sound."""
    places = box_places(usual)
    may_hold_boxes = places or any(field.shape == (0,) for field in usual)
    varies = may_hold_boxes and any(box_places(each) != places for each in others)
    return varies and not (traits and traits.collation == "default")


def _unbatched(structure: Structure) -> Structure:
    return tuple(
        field._replace(shape=field.shape[1:]) if field.kind != "list" else field
        for field in structure
    )


def _is_short_batch(last: Structure, usual: Structure) -> bool:
    """Of a stream of batches, in which every field starts with the batch's axis."""
    leaves = [[f for f in each if f.kind not in ("list", "dict")] for each in (last, usual)]
    own, theirs = ({field.shape[:1] for field in each} for each in leaves)
    is_batch = len(leaves[1]) > 1 or all(len(field.shape) != 3 for field in leaves[1])
    if not is_batch or len(own) != 1 or len(theirs) != 1 or own.pop() >= theirs.pop():
        return False
    return collation.form(_unbatched(last)) == collation.form(_unbatched(usual))


def _dtypes(structure: Structure) -> set[tuple[str, str]]:
    return {(field.path, field.dtype) for field in structure if field.is_array and field.shape}


def _ragged(source: Source, example: str, traits: Traits | None) -> str:
    what = f"The results of the loader {source.name}" if source.name else "The samples"
    fails = traits and traits.collation == "default"
    effect = "this DataLoader will raise" if fails else "default_collate cannot stack them"
    return f"{what} differ, so {effect}: one {example}. {_OWN_COLLATE}"


def _by_own_collate(loads: Loads, chosen: Indices) -> _Verdict:
    errors = {load: loads.collate_errors[load] for load in chosen if load in loads.collate_errors}
    if at_least_half(len(errors), len(chosen)):
        ((said, _),) = Counter(errors.values()).most_common(1)
        return _Verdict({}, {}, f"On most pairs of samples, the collate_fn {said}. {_OWN_COLLATE}")
    odd = {load: f"In a batch with it, the collate_fn {said}." for load, said in errors.items()}
    return _Verdict(odd, {}, "")


@rule(
    "odd-sample",
    Severity.ERROR,
    Phase.EXPECTATION,
    meaning="A sample of your dataset differs from most in its fields, shapes or types, so that "
    "some batch with it cannot be collated. A DataLoader's own collate_fn decides. Only a warning "
    "where just the batch's dtype changes, and for what a --loader function returns.",
    why="A shuffled run meets every order sooner or later, and the error names no index.",
    remedy="Convert, resize or pad each sample to one form as you load it.",
)
def odd_sample(data: Evidence) -> Iterator[Outcome]:
    loads = data.facts.loads
    if not loads.traits and not len(loads):
        yield Skipped(NEEDS_CODE)
    for source in sources(data):
        verdict = _judge(loads, source)
        yield source.hits(verdict.odd, Severity.WARNING if source.name else None)
        spared = {loads.items[load] for load in verdict.odd}
        mixed = {
            load: text for load, text in verdict.mixed.items() if loads.items[load] not in spared
        }
        yield source.hits(mixed, Severity.WARNING)


def ragged_results(data: Evidence) -> Iterator[Outcome]:
    """The part of ragged-batch that is about samples."""
    for source in sources(data):
        is_single = source.name and data.settings.batch_size == 1
        if not is_single and (message := _judge(data.facts.loads, source).ragged):
            yield DatasetHit(message, role=source.role.name)
