"""Rules about one file, from what its worker observed."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from preflight.message import FilePath, Message, Option, Text
from preflight.model.findings import Severity
from preflight.model.loads import cut_short
from preflight.model.majority import over_half
from preflight.model.observations import REMARKS, Observation
from preflight.model.wording import quoted_paths
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Note, Outcome
from preflight.rules.rule import ForPythonDataset, Phase, Rule, Words, rule
from preflight.rules.stores import unpartnered

ERROR, UNCHECKED, WARNING = Severity.ERROR, Severity.UNCHECKED, Severity.WARNING
_JPEGS_FOR_EACH_SEAM = 100
_OR_LEAVE_OUT = "or train on Subset(dataset, report.kept)."


def _observed_hits(observation: Observation, data: Evidence) -> Iterator[Outcome]:
    messages = data.facts.observed.get(observation)
    if messages:
        for role in data.roles:
            yield data.hits_of(role, messages)


def _observed(
    observation: Observation,
    severity: Severity,
    *,
    meaning: Words,
    why: str,
    remedy: Words,
    python_dataset: ForPythonDataset | None = None,
    stops_training: bool | None = None,
    workaround: Words = "",
    repair: str = "",
) -> Rule:
    """Make a rule that only passes on the workers' messages of one kind."""
    declare = rule(
        observation.value,
        severity,
        Phase.EXPECTATION,
        meaning=meaning,
        why=why,
        remedy=remedy,
        python_dataset=python_dataset,
        stops_training=stops_training,
        workaround=workaround,
        repair=repair,
    )
    return declare(partial(_observed_hits, observation))


@rule(
    "missing-file",
    ERROR,
    Phase.EXPECTATION,
    meaning="No file has this path. A near match in another case, "
    "extension or Unicode form is named.",
    why="Pillow raises FileNotFoundError, and cv2.imread returns None, in mid-epoch.",
    remedy="Restore the files, or correct the paths.",
)
def missing_file(data: Evidence) -> Iterator[Outcome]:
    observed = data.facts.observed.get(Observation.MISSING_FILE, {})
    near_matches = data.directories.near_matches

    def message(item: int) -> Text:
        if item not in near_matches:
            return observed[item]
        seen = Message("No such file, but there is ", FilePath(near_matches[item]), ".")
        return Message(seen, remedy="Rename it, or correct the path.")

    items = data.observed(Observation.MISSING_FILE)
    already_reported = unpartnered(data)
    if already_reported:
        items = items[[data.paths[item] not in already_reported for item in items.tolist()]]
    for role in data.roles:
        yield data.hits(role, items, message)


@rule(
    "loader-failed",
    ERROR,
    Phase.EXPECTATION,
    meaning=[
        "The file is not damaged, but the loader raises, exits or returns None. With no ",
        Option("loader"),
        ", everyday file names are held to Pillow without plugins. Your own dataset is such "
        "a loader for each of its samples. Only a warning for a None that your collate_fn skips.",
    ],
    why="Training stops at this row all the same.",
    remedy=["Convert the files, or name the loader that you use with ", Option("loader"), "."],
    python_dataset=ForPythonDataset(remedy=f"Fix the code or the data, {_OR_LEAVE_OUT}"),
    repair="A HEIC picture is saved again in a format that Pillow reads.",
)
def loader_failed(data: Evidence) -> Iterator[Outcome]:
    yield from _observed_hits(Observation.LOADER_FAILED, data)
    skipped = data.hits_of(data.roles[0], data.facts.observed.get(Observation.SKIPPED_NONE, {}))
    yield replace(skipped, default=WARNING, is_harmless=True)


@rule(
    "storage-error",
    UNCHECKED,
    Phase.EXPECTATION,
    meaning="The disk or the store failed: an I/O error, a read that hangs, a refusal, or "
    "an outage that outlasted the retries. Also the rest of a stream that cannot go on.",
    why="The file may be fine, but its bytes did not arrive.",
    remedy="Check the disk, the network and your access, and run again.",
    python_dataset=ForPythonDataset(
        remedy=[
            "Remove what ended the stream, and run again. If it has no end, check its start with ",
            Option("sample", 1000),
            ".",
        ]
    ),
)
def storage_error(data: Evidence) -> Iterator[Outcome]:
    yield from _observed_hits(Observation.STORAGE_ERROR, data)
    # The rest of a stream that states no length has no rows to carry the finding.
    if data.facts.loads.cut_at == data.samples.checked.sum():
        yield from map(DatasetHit, stream_notice(data))


def stream_notice(data: Evidence) -> Iterator[Text]:
    """Say so if a stream ended early."""
    loads = data.facts.loads
    if loads.cut_at:
        yield cut_short(loads.cut_at, loads.was_interrupted)


@rule(
    "internal-error",
    UNCHECKED,
    Phase.EXPECTATION,
    meaning="preflight's own code failed while it checked this file.",
    why="That says nothing about the file, so it is called neither whole nor damaged.",
    remedy=[
        "Report the message to preflight's maintainers; ",
        Option("warn", "internal-error"),
        " keeps the rows.",
    ],
    python_dataset=ForPythonDataset(),
)
def internal_error(data: Evidence) -> Iterator[Outcome]:
    """Report preflight's own failures, and each item that failed without any finding."""
    unexplained = ~data.facts.records["whole"]
    for observation in set(Observation) - REMARKS:
        unexplained[data.observed(observation)] = False
    silent = Message(
        "preflight did not decode it, and cannot say why.", remedy="Please report this."
    )
    messages: dict[int, Text] = dict.fromkeys(np.flatnonzero(unexplained).tolist(), silent)
    messages |= data.facts.observed.get(Observation.INTERNAL_ERROR, {})
    for role in data.roles:
        yield data.hits_of(role, messages)


@rule(
    "multi-frame",
    WARNING,
    Phase.EXPECTATION,
    meaning="An animation or a stack, among files that are mostly single images.",
    why="Some loaders give the first frame, and others an array with one more axis.",
    remedy="Save the frame that you want as a single image.",
)
def multi_frame(data: Evidence) -> Iterator[Outcome]:
    frames = data.facts.records["frames"]
    for role in data.roles:
        items = data.whole_items(role)
        several = items[frames[items] > 1]
        if not over_half(len(several), len(items)):
            yield data.hits(
                role,
                several,
                lambda item: f"Holds {frames[item]} frames.",
                "Keep the one you want.",
            )


@rule(
    "non-finite",
    ERROR,
    Phase.EXPECTATION,
    meaning=[
        "The image, or what your own code returns, holds NaN or infinity. Only a warning in a "
        "target, where the file declares NaN as its no-data value, and where your ",
        Option("loader"),
        " function replaces them.",
    ],
    why="One such value makes the loss NaN.",
    remedy="Replace those values when you load, for example with numpy.nan_to_num.",
    python_dataset=ForPythonDataset(),
    stops_training=False,
)
def non_finite(data: Evidence) -> Iterator[Outcome]:
    observed = data.facts.observed
    for role in data.roles:
        hits = data.hits_of(role, observed.get(Observation.NON_FINITE, {}))
        yield replace(hits, default=WARNING) if role.kind == "target" else hits
        expected = data.hits_of(role, observed.get(Observation.EXPECTED_NAN, {}))
        yield replace(expected, default=WARNING)


@rule(
    "torn",
    WARNING,
    Phase.EXPECTATION,
    meaning="A JPEG decodes without complaint, but the picture shifts, changes colour or turns "
    "flat gray from one block onward. In a large set with no other damage, a faint seam is only "
    "a note.",
    why="No loader notices, so training learns from the spoilt part, where boxes may be off.",
    remedy=[
        "Look at the pictures. Replace them, or reject these rows with ",
        Option("error", "torn"),
        ".",
    ],
)
def torn(data: Evidence) -> Iterator[Outcome]:
    yield from _observed_hits(Observation.TORN, data)
    faint = data.observed(Observation.FAINT_TEAR)
    jpegs = np.count_nonzero(data.facts.records["format"] == b"JPEG")
    by_chance = jpegs // _JPEGS_FOR_EACH_SEAM
    # Whatever tears one file breaks several others outright.
    damage = (Observation.TORN, Observation.GARBLED, Observation.CORRUPT, Observation.TRUNCATED)
    has_damage = any(data.facts.observed.get(each) for each in damage)
    pictures = len(np.unique(data.facts.records["digest"][faint]))  # Copies share their seam.
    is_chance = 0 < pictures <= by_chance and not has_damage
    if is_chance and "torn" not in data.settings.severities:
        names = quoted_paths([data.paths[item] for item in faint.tolist()])
        yield Note(
            Message("A faint seam, which is probably part of the scene, crosses ", names, ".")
        )
    else:
        yield from _observed_hits(Observation.FAINT_TEAR, data)


RULES = (
    missing_file,
    _observed(
        Observation.UNREADABLE_FILE,
        ERROR,
        meaning="No permission, a broken link, or not a regular file.",
        why="Opening it raises an error or, for a pipe, blocks for ever.",
        remedy="Fix the permission or the link, or correct the path.",
    ),
    _observed(
        Observation.EMPTY_FILE,
        ERROR,
        meaning="The file has no bytes.",
        why="No loader can make a picture of it.",
        remedy="Download or export the files again.",
    ),
    _observed(
        Observation.NOT_AN_IMAGE,
        ERROR,
        meaning="The file is something else: a web page, a Git LFS pointer, a macOS ._ file, "
        "zeros.",
        why="Pillow raises UnidentifiedImageError, and cv2.imread returns None.",
        remedy="Fetch the real images, or drop the rows.",
    ),
    _observed(
        Observation.TRUNCATED,
        ERROR,
        meaning="The file ends before its picture does.",
        why="Pillow raises OSError; other loaders fill the rest with gray.",
        remedy="Copy or download the files again.",
    ),
    _observed(
        Observation.CORRUPT,
        ERROR,
        meaning="The file is so damaged that it does not decode. The frame or the tile is named.",
        why="The loader fails when it comes to the damage, which in a slide may be hours in.",
        remedy="Replace the files with good copies.",
    ),
    _observed(
        Observation.GARBLED,
        ERROR,
        meaning="Usual loaders return a picture, but a strict decoder reports damage in it.",
        why="Training goes on, and learns from shifted or discoloured blocks.",
        remedy=["Replace the files or, if they look right, pass ", Option("warn", "garbled"), "."],
        stops_training=False,
    ),
    _observed(
        Observation.DAMAGED_STORE,
        ERROR,
        meaning="The store that holds it is cut, broken or packed so that its reader fails, or its "
        "checksum fails. Where no record can be blamed, the finding names the store.",
        why="The store's reader raises when it comes to the damage, or ends early without a word.",
        remedy="Copy, download or pack the store again.",
    ),
    _observed(
        Observation.MIXED_SERIES,
        ERROR,
        meaning="The files of one volume differ in series or size.",
        why="Stacking them fails, or shuffles two scans into one.",
        remedy="Give each series a folder of its own, and move scouts and reports out.",
    ),
    _observed(
        Observation.TIMEOUT,
        ERROR,
        meaning="The file stalled its worker, and did so again when tried alone.",
        why="It would hang a data loader, with no error to tell you why.",
        remedy=["Replace the files or, if they are only slow, raise ", Option("timeout"), "."],
        python_dataset=ForPythonDataset(
            remedy=[
                "Find what these samples wait for or, if they are only slow, raise ",
                Option("timeout"),
                ".",
            ]
        ),
    ),
    _observed(
        Observation.DECODER_CRASH,
        ERROR,
        meaning="The file killed its worker, and did so again when tried alone.",
        why="It would kill a data loader's worker, and no except clause can catch that.",
        remedy="Replace the files.",
        python_dataset=ForPythonDataset(
            remedy=f"Replace the files that these samples read, {_OR_LEAVE_OUT}"
        ),
    ),
    loader_failed,
    _observed(
        Observation.MISSING_CODEC,
        UNCHECKED,
        meaning="No installed library decodes this format.",
        why="The file may be fine, but nothing has proved it.",
        remedy=[
            "Install the library that the message names, or name your own ",
            Option("loader"),
            ".",
        ],
    ),
    storage_error,
    _observed(
        Observation.OVER_LIMIT,
        UNCHECKED,
        meaning=[
            "Checking the file needs more than ",
            Option("memory_limit"),
            ", or it passes a stated limit.",
        ],
        why="The file may be fine, but it could exhaust memory in training too.",
        remedy=["Raise ", Option("memory_limit"), ", or make the files smaller."],
        python_dataset=ForPythonDataset(
            remedy=["Raise ", Option("memory_limit"), ", or load less at once."]
        ),
    ),
    internal_error,
    _observed(
        Observation.WRONG_EXTENSION,
        WARNING,
        meaning="The content is another format than the name says.",
        why="Loaders that trust the name, or know few formats, refuse it.",
        remedy="Convert or rename the files.",
        repair="Renamed, or saved again in a format that the layout's loaders read.",
    ),
    _observed(
        Observation.BLEMISH,
        WARNING,
        meaning="The file breaks its format's rules (padding, broken EXIF, a slide's damaged label "
        "image), but its pixels are whole.",
        why="Loaders may print warnings, and strict ones may refuse it.",
        remedy="Usually nothing. Saving the files again removes it.",
    ),
    torn,
    _observed(
        Observation.LOADER_ONLY,
        WARNING,
        meaning="preflight cannot read this format, but the loader named for its role loads it.",
        why="The row is kept, but its size, mode and content are not checked.",
        remedy="Nothing, if you trust your loader to notice damage.",
    ),
    _observed(
        Observation.HUGE_IMAGE,
        WARNING,
        meaning="The image passes Pillow's or OpenCV's default pixel limit, "
        "and is no tiled pyramid.",
        why="Pillow warns of a decompression bomb or raises, and decoding takes a lot of memory.",
        remedy="Shrink or tile the images, or set Image.MAX_IMAGE_PIXELS = None.",
        workaround="Load them with Image.MAX_IMAGE_PIXELS = None, "
        "or with OPENCV_IO_MAX_IMAGE_PIXELS raised.",
    ),
    multi_frame,
    _observed(
        Observation.SERIES_GAP,
        WARNING,
        meaning="A slice of a DICOM series is missing or repeated: a step is over 1.5 or under 0.1 "
        "times the median.",
        why="Stacked slices are taken to be evenly spaced, so the anatomy is cut or stretched.",
        remedy="Fix each series as its message says, or resample by position.",
    ),
    non_finite,
    _observed(
        Observation.UNWRITTEN_CHUNK,
        WARNING,
        meaning="The record lies in a chunk of an HDF5 or zarr array that was never written.",
        why="It reads as the fill value, mostly zeros, without any error.",
        remedy=["Write or copy the store again, or pass ", Option("error", "unwritten-chunk"), "."],
    ),
)
