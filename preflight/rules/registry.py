"""Every rule, in the order in which findings are listed."""

from preflight.errors import PreflightError, did_you_mean
from preflight.rules import (
    batches,
    classes,
    content,
    duplicates,
    labels,
    leaks,
    likeness,
    loader_risks,
    masks,
    objects,
    observed,
    odd_volumes,
    pairs,
    paths,
    rarity,
    review,
    rows,
    shapes,
    slides,
    stores,
    volumes,
)
from preflight.rules.contrasts import rules as contrasts
from preflight.rules.python_dataset import batching, dry_run, memory, ranges
from preflight.rules.rule import Rule

_FAMILIES = (
    observed,
    loader_risks,
    stores,
    rows,
    objects,
    shapes,
    slides,
    pairs,
    volumes,
    odd_volumes,
    masks,
    paths,
    content,
    duplicates,
    leaks,
    labels,
    classes,
    rarity,
    contrasts,
    likeness,
    batching,
    ranges,
    memory,
    dry_run,
    batches,
    review,
)

_UNSORTED = [rule for family in _FAMILIES for rule in family.RULES]
RULES: tuple[Rule, ...] = tuple(sorted(_UNSORTED, key=lambda rule: -rule.text.severity))


def find_rule(name: str) -> Rule:
    by_name = {rule.text.name: rule for rule in RULES}
    if name not in by_name:
        hint = did_you_mean(name, by_name)
        raise PreflightError(f"No rule is named '{name}'.{hint} 'preflight rules' lists them all.")
    return by_name[name]
