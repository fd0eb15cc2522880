"""Rules about paths and folders as the user's own code will meet them."""

from collections.abc import Iterator

from preflight.model.findings import Severity
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Hits, Outcome
from preflight.rules.rule import Phase, rule


@rule(
    "path-spelling",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="preflight found the file, but open() on the cell as typed would not: it has "
    "backslashes or outer spaces.",
    why="Training stops at this row with FileNotFoundError.",
    remedy="Mend the column after you read it, with the line of pandas in the message.",
)
def path_spelling(data: Evidence) -> Iterator[Outcome]:
    for role in data.roles:
        for rows, message in role.misspellings:
            rows = rows[data.kept[rows]]
            yield Hits(rows[data.facts.records["found"][role.items[rows]]], message, role)


@rule(
    "stray-entry",
    Severity.WARNING,
    Phase.DATASET,
    meaning="A tree of class folders holds something that ImageFolder or Keras would load or "
    "count as a class: ._ files, .ipynb_checkpoints, an empty class folder.",
    why="The loader raises, or numbers the classes otherwise than you expect.",
    remedy="Move these entries out of the tree.",
)
def stray_entry(data: Evidence) -> Iterator[Outcome]:
    return iter(())  # The reader of folders finds these.


RULES = (path_spelling, stray_entry)
