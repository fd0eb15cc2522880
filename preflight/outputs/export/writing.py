"""Write an export whole or not at all."""

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import xxhash

from preflight.errors import PreflightError
from preflight.message import FilePath, Foreign, Message, Option, Text
from preflight.model.dataset import Dataset
from preflight.model.extensions import has_image_extension
from preflight.model.majority import mostly
from preflight.model.observations import Failure
from preflight.model.python_dataset import NO_FILES
from preflight.model.repairs import CHANGES_FILE, RepairTask, RunRepairs
from preflight.model.result import Exported, Result
from preflight.model.wording import byte_size, counted, quoted_paths, shorten
from preflight.outputs.export import folder as destination
from preflight.outputs.export.folder import cannot_export
from preflight.outputs.export.layout import Contents, plan_contents
from preflight.outputs.export.origin import archive_of
from preflight.outputs.export.repair_records import with_repair_records
from preflight.outputs.export.validation_split import with_validation_split
from preflight.outputs.staging import is_disk_full, lies_in, os_reason, staged
from preflight.storage.file_index import stem_of
from preflight.storage.local import LocalSource
from preflight.storage.zip_archive import ZipArchive


def refuse_sample(sampled: bool) -> None:
    if sampled:
        raise PreflightError(
            "A sample cannot be exported.",
            remedy=["Check every row, without ", Option("sample"), "."],
        )


def check_exportable(folder: Path, dataset: Dataset, paths: Sequence[str]) -> None:
    """Refuse all that can be refused before the scan."""
    if not dataset.has_files:
        raise PreflightError(NO_FILES)
    root, location = dataset.root, dataset.table.location
    archive_of(root, paths)
    with _explained(folder):
        _refuse_inputs_inside(folder, map(os.path.realpath, filter(None, [root, location])))
        earlier = destination.occupants(folder)
        _refuse_loaders_folders(folder, dataset, paths)
        if earlier.ours and earlier.dataset not in (None, _mark(dataset)):
            raise _of_another_dataset(folder)
        with staged(folder):
            pass


def write_export(
    result: Result,
    folder: Path,
    copies: bool,
    inputs: Sequence[str],
    run_repairs: RunRepairs | None = None,
) -> Exported:
    refuse_sample(result.sampled)
    own_paths, mark = result.paths[: result.manifest_item_count], _mark(result.dataset)
    check_exportable(folder, result.dataset, own_paths)
    with _explained(folder):
        contents = with_validation_split(plan_contents(result, folder), result)
        contents = with_repair_records(contents, result)
        earlier = destination.occupants(folder)
        archive = contents.archive
        originals = [os.path.realpath(archive)] if archive else contents.originals.values()
        _refuse_inputs_inside(folder, [*map(os.path.realpath, inputs), *originals])
        for place in earlier.others:
            if place in contents.originals or place in contents.written:
                raise destination.in_the_way(folder / place)
        if not _has_the_same_pictures(folder, earlier, contents):
            raise _of_another_dataset(folder)
        is_new = not os.path.lexists(folder)
        with staged(folder.parent if is_new else folder) as stage:
            destination.write_record(stage, [])  # By this, a later export knows the stage for ours.
            if copies or archive:
                _refuse_too_large(folder, stage, contents)
            stamps = _fill(stage / "new", contents, result, copies, run_repairs)
            if is_new:
                destination.write_record(stage / "new", stamps, mark)
                os.rename(stage / "new", folder)
            else:
                destination.move_in(stage / "new", stamps, mark, folder, earlier)
    notes = list(contents.notes)
    if earlier.others:
        lead = (
            f"The export also holds {counted(len(earlier.others), 'file')} that it did not write: "
        )
        notes.append(Message(lead, quoted_paths(sorted(earlier.others)), "."))
    copies = copies or bool(archive)
    return Exported(
        folder,
        len(contents.originals),
        copies,
        list(contents.written),
        notes,
        folder / _manifest_place(contents, result.dataset),
        contents.place_of,
        contents.move,
    )


def _manifest_place(contents: Contents, dataset: Dataset) -> str:
    """A reader hands over first the file that stands for the whole dataset."""
    if dataset.folder_prefix is None:
        return next(iter(contents.written))
    return os.path.dirname(contents.place_of(dataset.folder_prefix + CHANGES_FILE))


def _mark(dataset: Dataset) -> str | None:
    """Hash the dataset's place, which an export that is passed on should not give away."""
    place = dataset.place
    return place and xxhash.xxh3_64_hexdigest(os.fsencode(os.path.realpath(place)))


def _has_the_same_pictures(
    folder: Path, earlier: destination.Occupants, contents: Contents
) -> bool:
    """A path may hold another dataset by now, so most pictures must agree in name and size."""

    # Not by place, since other folds put a picture in another split's folder.
    known = {(os.path.basename(place), size) for place, size in contents.sizes.items()}

    def is_ours(place: str) -> bool:
        if not os.path.exists(folder / place):  # A link whose original has moved.
            return place in contents.sizes or place in contents.originals
        if (os.path.basename(place), os.path.getsize(folder / place)) in known:
            return True
        is_in_series = place in contents.originals or os.path.dirname(place) in contents.sizes
        return is_in_series and place not in contents.sizes

    pictures = list(filter(has_image_extension, earlier.ours))
    if CHANGES_FILE in earlier.ours:  # Repairs leave only a picture's stem as it was.
        stems = {stem_of(name) for name, _ in known}
        pictures = [each for each in pictures if stem_of(os.path.basename(each)) not in stems]
    return not pictures or mostly(map(is_ours, pictures))


def _of_another_dataset(folder: Path) -> PreflightError:
    return cannot_export(
        folder,
        "it holds the export of another dataset.",
        remedy="Name another folder, or delete that one.",
    )


def _refuse_too_large(folder: Path, stage: Path, contents: Contents) -> None:
    if contents.archive:
        needed = sum(contents.sizes.get(place, 0) for place in contents.originals)
    else:
        needed = sum(map(os.path.getsize, contents.originals.values()))
    free = shutil.disk_usage(stage).free
    if needed > free:
        remedy: Text = "Free some space."
        if not contents.archive:
            remedy = Message("Free some space, or export links with ", Option("copies", False), ".")
        why = f"the copies take {byte_size(needed)}, and {byte_size(free)} is free."
        raise cannot_export(folder, why, remedy=remedy)


def _refuse_loaders_folders(folder: Path, dataset: Dataset, paths: Sequence[str]) -> None:
    """Loaders read all that lies below a folder of images, or beside a folder of one class."""
    root, samples = dataset.root, dataset.samples
    tops = set(map(os.path.dirname, paths))
    classes = set(samples.labels.names) if samples.labels else set()
    tops |= {os.path.dirname(top) for top in tops if os.path.basename(top) in classes}
    tops -= {"", root}  # Beside a manifest and its images is where people put things.
    for top in (*dataset.loader_folders, *tops):
        place = os.path.join(root, top)
        if lies_in(folder, place) and os.path.isdir(place):
            raise cannot_export(
                folder,
                "it lies in the dataset's own folder ",
                FilePath(shorten(place, 300)),
                ", where loaders would read it as more data.",
                remedy="Name a folder beside that one.",
            )


def _refuse_inputs_inside(folder: Path, real_paths: Iterable[str]) -> None:
    inside = os.path.join(os.path.realpath(folder), "")
    # A DataFrame's root may be the current folder, and that may be empty.
    if os.path.isdir(folder) and os.listdir(folder):
        for path in real_paths:
            if (path + os.sep).startswith(inside):
                raise cannot_export(
                    folder,
                    "this check reads ",
                    FilePath(shorten(path, 300)),
                    " there.",
                    remedy="Name another folder.",
                )


def _fill(
    new: Path, contents: Contents, result: Result, copies: bool, run_repairs: RunRepairs | None
) -> destination.Stamps:
    places = [*contents.written, *contents.originals]
    for inner in {"", *map(os.path.dirname, places)}:
        os.makedirs(new / inner, exist_ok=True)
    # Each file is made anew, never opened: where case is ignored, that could follow a link.
    cleaning = result.cleaning
    for place, write in contents.written.items():
        with open(new / place, "xb") as handle:
            write(cleaning, handle)
    unchanged = {p: real for p, real in contents.originals.items() if p not in contents.repaired}
    if contents.archive:
        _unpack(contents.archive, unchanged, new)
    else:
        for place, original in unchanged.items():
            (_copy if copies else _link)(original, os.path.join(new, place))
    if run_repairs:
        tasks = [
            RepairTask(path, repair, os.path.abspath(new / place))
            for place, (path, repair) in contents.repaired.items()
        ]
        for task in tasks:
            open(task.destination, "xb").close()
        run_repairs(tasks)
    return [(place, destination.stamp(os.path.join(new, place))) for place in places]


def _unpack(location: str, members: dict[str, str], new: Path) -> None:
    try:
        with closing(LocalSource(location)) as source:
            archive = ZipArchive(source)
            for place, member in members.items():
                # No limit, since the check has held each of them in memory already.
                item = archive.open(member, sys.maxsize, lambda: None)
                with open(new / place, "xb") as handle:
                    shutil.copyfileobj(item.stream(), handle)
    except Failure as failure:
        name = FilePath(shorten(location, 300))
        raise PreflightError("Cannot export from ", name, ". ", failure.message) from None


def _copy(original: str, path: str) -> None:
    open(path, "xb").close()
    shutil.copyfile(original, path)


def _link(original: str, path: str) -> None:
    os.stat(original)  # It may have gone since the check, and a link would not say so.
    try:
        os.symlink(original, path)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
        raise PreflightError(
            "Cannot make links there (",
            Foreign(str(error.strerror)),
            ").",
            remedy=["Export copies: leave out ", Option("copies", False), "."],
        ) from error


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause, remedy = Message(os_reason(error)), "Name another folder."
        if is_disk_full(error):
            remedy = "Free some space, or name another folder."
        elif isinstance(error, NotADirectoryError):
            cause = Message("it is not a folder")
        elif error.filename and not lies_in(error.filename, folder) and error.errno == errno.ENOENT:
            cause = Message(FilePath(shorten(error.filename, 300)), " has gone")
            remedy = "Check the dataset again."
        raise cannot_export(folder, cause, ".", remedy=remedy) from error
