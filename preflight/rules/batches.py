"""Rules about the batches that the kept rows make."""

from collections.abc import Iterator

from preflight.model.findings import Severity
from preflight.model.samples import Flags
from preflight.model.splits import are_folds
from preflight.model.wording import counted, natural_order, quoted
from preflight.rules.evidence import Evidence
from preflight.rules.labels import NO_SPLIT
from preflight.rules.outcomes import DatasetHit, Outcome, Skipped
from preflight.rules.python_dataset.batching import ragged_results
from preflight.rules.python_dataset.sources import sources
from preflight.rules.rule import Phase, rule
from preflight.rules.shapes import size_keys


def kept_by_split(data: Evidence) -> dict[str, Flags]:
    splits = data.split_codes()
    rows = {name: data.kept & (splits.codes == code) for code, name in enumerate(splits.names)}
    if not data.samples.splits or not are_folds(splits):
        unassigned = data.kept & (splits.codes < 0)
        return rows | ({NO_SPLIT: unassigned} if unassigned.any() else {})
    folds = {}
    for name in sorted(rows.keys() - {"-1"}, key=natural_order):  # Fold -1 is always trained on.
        folds[f"{name}/train"], folds[f"{name}/val"] = data.kept & ~rows[name], rows[name]
    return folds


@rule(
    "ragged-batch",
    Severity.WARNING,
    Phase.DATASET,
    meaning="The kept files of a role differ in shape (with --batch-size), or most samples of your "
    "dataset or results of your --loader function differ in form.",
    why="Arrays of different shapes cannot be stacked, so the default collate function raises.",
    remedy="Resize, crop or pad to one shape, and convert to one mode, before batching.",
)
def ragged_batch(data: Evidence) -> Iterator[Outcome]:
    yield from ragged_results(data)
    # There, what the user's code returns is batched, and not the files.
    transformed = {source.role.name for source in sources(data)}
    if data.facts.loads.traits or (transformed and not data.settings.batch_size):
        return
    if not data.settings.batch_size:
        yield Skipped("needs --batch-size")
        return
    records = data.facts.records
    for role in (role for role in data.roles if role.name not in transformed):
        items = data.whole_items(role)
        if data.settings.batch_size == 1 or not len(items) or data.is_ignored("ragged-batch", role):
            continue
        sizes, channels = size_keys(records, items), records["channels"][items]
        if len(differing := items[(sizes != sizes[0]) | (channels != channels[0])]):
            shapes = (
                f"{data.size_text(f)}x{records['channels'][f]}" for f in (items[0], differing[0])
            )
            yield DatasetHit(
                f"The {role.name} files differ in shape, such as {' and '.join(shapes)}, so they "
                "cannot be stacked. Bring them to one shape when you load."
            )


@rule(
    "last-batch",
    Severity.WARNING,
    Phase.DATASET,
    meaning="With --batch-size: the last batch of a split holds one row.",
    why="Batch normalisation fails on a single row, at the very end of the first epoch.",
    remedy="Pass drop_last=True to the data loader, or change the batch size.",
)
def last_batch(data: Evidence) -> Iterator[Outcome]:
    batch_size = data.settings.batch_size
    if not batch_size or data.sampled:
        yield Skipped("a sample has other batches" if batch_size else "needs --batch-size")
        return
    for name, rows in kept_by_split(data).items():
        if (count := int(rows.sum())) % batch_size == 1:
            where = f" of {quoted([name])}" if data.samples.splits else ""
            yield DatasetHit(
                f"In batches of {batch_size}, the last batch of the {counted(count, 'row')}{where} "
                "holds one row. Drop it, or change the batch size."
            )


RULES = (ragged_batch, last_batch)
