"""Folders of images or texts, in which a name gives the class."""

from __future__ import annotations

import dataclasses
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from oarlock.data.file_kinds import PHOTO_KINDS, is_image, is_litter, kind_of
from oarlock.data.images.pixel_arrays import is_decodable
from oarlock.data.lines import Lines
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.parser import SniffingParser
from oarlock.data.sources.arrays import read_npy_folder
from oarlock.data.sources.chunking import in_parts
from oarlock.data.sources.masks import Pairs, pair_masks
from oarlock.data.sources.partitions import Opener, part_files, read_parts
from oarlock.data.spelling import value_key
from oarlock.data.table import Table, Warnings
from oarlock.errors import DataError, listed
from oarlock.system.files import open_bytes

_ABOUT = re.compile(r"(readme|licen[cs]e|notice)(\..*)?", re.IGNORECASE)
_TABLE = re.compile(r".*\.([ct]sv|jsonl?|parquet|xlsx|npz|ts)(\.gz)?|.*ubyte.*", re.IGNORECASE)
_MOST_PHOTOS_SKIPPED = 0.1  # of a class, for being in a format that is not read


def _files(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename}: cannot read it: {error.strerror}.")

    found = []
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(parent))  # a link may lead back
        folders[:] = [
            n for n in folders if not is_litter(n) and os.path.realpath(Path(parent, n)) not in seen
        ]
        found += [Path(parent, name) for name in names if not is_litter(name)]
    return sorted(found)


def subfolders(folder: Path) -> list[Path]:
    """The folders in a folder, in order. A file has none."""
    try:
        return sorted(p for p in folder.iterdir() if p.is_dir() and not is_litter(p.name))
    except OSError:
        return []


def unwrapped(folder: Path, classes: Sequence[str] = ()) -> Path:
    """The folder that holds the data: an archive often unpacks to one, which holds the others."""
    inner = subfolders(folder)
    if len(inner) != 1 or inner[0].name in classes or "=" in inner[0].name:
        return folder
    is_wrapper = subfolders(inner[0]) and not any(map(is_image, folder.iterdir()))
    return inner[0] if is_wrapper else folder


def has_labels(folder: Path) -> bool:
    """Whether a folder has more than bare samples: classes, masks, or the parts of a table."""
    folder = unwrapped(folder)
    files = _files(folder)
    images = list(filter(is_image, files))
    if len(_classes(folder, files)) > 1 or (images and pair_masks(images)):
        return True
    return any(file.suffix == ".npy" for file in files) or bool(part_files(folder, files))


def _classes(folder: Path, files: Sequence[Path]) -> set[str]:
    return {_class_of(folder, file) for file in files} - {""}


def _class_of(folder: Path, file: Path) -> str:
    below = file.parts[len(folder.parts) :]  # Path.relative_to is slow
    return below[0] if len(below) > 1 else ""


def _name_in(folder: Path, file: Path) -> str:
    return "/".join(file.parts[len(folder.parts) :])


def read_folder(folder: Path, options: ReadOptions, warnings: Warnings, open_part: Opener) -> Table:
    """The table of a folder of part files, images, arrays or texts."""
    given = folder
    folder = unwrapped(folder, options.classes)
    files = [file for file in _files(folder) if not _is_about(file)]
    if parts := part_files(given, files):
        return read_parts(given, parts, options, warnings, open_part)
    images = _images_among(files)
    others = _without_sidecars(files, images)
    _require_readable(folder, images, others)
    arrays = [file for file in others if file.suffix.lower() == ".npy"]
    texts = [file for file in others if not kind_of(file)]
    # A few images do not make a folder of texts one of images.
    are_texts = sum(file.suffix.lower() == ".txt" for file in texts) > 2 * len(images) + 2
    chosen = texts if are_texts else images or arrays or texts
    if not chosen:
        raise DataError(f"{folder}: the folder has no data in it.")
    for other in sorted({*others, *images} - {*chosen}):
        warnings.add("other", f"{other}: it is not data like the rest, and is skipped.")
    if chosen is arrays:
        return read_npy_folder(folder, arrays, options, warnings)
    options = dataclasses.replace(options, missing_values=())  # a class may be named NA
    if chosen is images:
        table = read_images(folder, images, options, warnings)
        is_bare = table.kind == "folder" and len(_classes(folder, images)) < 2
        if is_bare and not options.is_unlabelled and not options.classes:
            _refuse_tables(
                given, [file for file in _files(given) if file.parent in (given, folder)]
            )
        return table
    if any(file.parent != folder for file in chosen):
        _refuse_tables(folder, [file for file in chosen if file.suffix != ".json"])
        return _read_documents(folder, chosen, options, warnings)
    _refuse_tables(folder, chosen)
    return read_class_files(folder, chosen, options, warnings)


def _is_about(file: Path) -> bool:
    return bool(_ABOUT.fullmatch(file.name)) and not is_image(file)


def _images_among(files: list[Path]) -> list[Path]:
    """The images, also those whose names do not say so, as downloads often do not."""
    other_endings: set[str] = set()

    def is_unnamed_image(file: Path) -> bool:
        if kind_of(file) or file.suffix in other_endings or not file.is_file():
            return False
        found = is_decodable(file)
        if not found and file.suffix:  # then thousands of .txt files need not be opened
            other_endings.add(file.suffix)
        return found

    return [file for file in files if is_image(file) or is_unnamed_image(file)]


def _without_sidecars(files: list[Path], images: list[Path]) -> list[Path]:
    """The files that are neither images nor go with one, as x.xmp, x.jpg.json and x.CR2 do."""
    others = set(files).difference(images)
    if not others:
        return []
    owners = {*images, *(image.with_suffix("") for image in images)}
    return [file for file in files if file in others and file.with_suffix("") not in owners]


def _require_readable(folder: Path, images: list[Path], others: list[Path]) -> None:
    """Refuses a folder in which much of a class is in files that are not read."""
    readable = Counter(_class_of(folder, file) for file in images)
    if not images:
        readable.update(_class_of(folder, file) for file in others if not kind_of(file))
    unread = defaultdict(list)
    for file in filter(kind_of, others):
        unread[_class_of(folder, file), kind_of(file)].append(file)
    for (label, kind), files in unread.items():
        # What lies beside the classes, such as a paper about them, is set against them all.
        count = readable[label] if label else readable.total()
        is_photo = kind in PHOTO_KINDS
        if len(files) > (_MOST_PHOTOS_SKIPPED if is_photo else 0.5) * (count + len(files)):
            fix = "Convert them to JPEG or PNG" if is_photo else "Convert them to images or tables"
            raise DataError(
                f"{folder / label}: {len(files):,} of its files, such as {files[0].name}, are "
                f"{kind}, which Oarlock cannot read. {fix}, or move them away."
            )


def _refuse_tables(folder: Path, files: list[Path]) -> None:
    if tables := [_name_in(folder, file) for file in files if _TABLE.fullmatch(file.name)]:
        raise DataError(f"{folder}: this is a folder. Name one of its files: {listed(tables)}.")


def _by_class(
    folder: Path,
    files: list[Path],
    options: ReadOptions,
    warnings: Warnings,
    own: str,
    cells: Iterator[str],
) -> Table:
    """A table with a row for each file, whose class is the folder that it is in."""
    rows = (
        ([cell, _class_of(folder, file), _name_in(folder, file)], str(file))
        for cell, file in zip(cells, files, strict=True)
    )
    return Table(
        str(folder),
        [*options.named(own, "label"), "file"],
        in_parts(rows),
        options,
        warnings,
        folder,
        "folder",
        files=files,
        parser_type=SniffingParser,
    )


def read_images(folder: Path, files: list[Path], options: ReadOptions, warnings: Warnings) -> Table:
    """Reads images with their masks, or else with the classes that their folders name."""
    pairs = pair_masks(files)
    # The target is `label` where it was asked for, or where a model learned it from such a folder.
    wants_classes = "label" in options.targets and (
        not options.column_names or "file" in options.column_names
    )
    if pairs and not wants_classes:
        return _with_masks(folder, pairs, files, options, warnings)
    if pairs and len(_classes(folder, list(pairs.masks))) > 1:  # masks lie among the classes
        files = list(pairs.masks)
    names = (_name_in(folder, file) for file in files)
    return _by_class(folder, files, options, warnings, "image", names)


def _with_masks(
    folder: Path, pairs: Pairs, files: list[Path], options: ReadOptions, warnings: Warnings
) -> Table:
    if not options.is_unlabelled:
        if pairs.problem:
            raise DataError(pairs.problem)
        for mask in pairs.lone_masks:
            warnings.add(
                "mask", f"{mask}: this mask has no image of the same name, and is skipped."
            )

    def name(file: Path | None) -> str:
        return _name_in(folder, file) if file else ""

    rows = (([name(each), name(mask), name(each)], str(each)) for each, mask in pairs.masks.items())
    names = [*options.named("image", "mask"), "file"]
    return Table(
        str(folder),
        names,
        in_parts(rows),
        options,
        warnings,
        folder,
        "masks",
        files=files,
        parser_type=SniffingParser,
    )


def _lines_of(file: Path, options: ReadOptions, warnings: Warnings) -> Iterator[str]:
    with open_bytes(file, DataError) as stream:
        yield from Lines(stream, str(file), options.encoding, warnings, options.usual_encoding)


def _read_documents(
    folder: Path, files: list[Path], options: ReadOptions, warnings: Warnings
) -> Table:
    return _by_class(
        folder,
        files,
        options,
        warnings,
        "text",
        ("".join(_lines_of(f, options, warnings)) for f in files),
    )


def class_names(files: Sequence[Path], known: Sequence[str]) -> list[str]:
    """The part of each file's name that is a known class, or else that sets it apart."""
    parts = [
        re.split(r"([-_. ])", re.sub(r"(?i)(\.txt)?(\.gz)?$", "", file.name)) for file in files
    ]
    for end in (0, -1):
        while len(parts) > 1 and min(map(len, parts)) > 1 and len({own[end] for own in parts}) == 1:
            parts = [own[1:] if end == 0 else own[:-1] for own in parts]

    def named(file: Path, own: str) -> str:
        within = (
            c
            for c in known
            if re.search(rf"(^|[-_. ]){re.escape(value_key(c))}($|[-_. ])", value_key(file.name))
        )
        return own if own in known else max(within, key=len, default=own)

    return [named(file, "".join(own)) for file, own in zip(files, parts, strict=True)]


def read_class_files(
    folder: Path, files: list[Path], options: ReadOptions, warnings: Warnings
) -> Table:
    """The table of text files that are a class each, with a sample on each line."""
    rows = (
        ([text, label], f"{file}:{line}")
        for file, label in zip(files, class_names(files, options.classes), strict=True)
        for line, text in enumerate(_lines_of(file, options, warnings), 1)
        if options.is_unlabelled or not text.isspace()
    )
    return Table(
        str(folder),
        options.named("text", "label"),
        in_parts(rows),
        options,
        warnings,
        kind="lines",
        files=files,
        parser_type=SniffingParser,
    )


def read_lines(lines: Lines, options: ReadOptions, warnings: Warnings) -> Table:
    """One text on each line. If the file is named for a class, that is their label."""
    label = class_names([Path(lines.name)], options.classes)[0]
    label = label if label in options.classes else ""
    rows = (
        ([text, label], lines.count)
        for text in lines
        if options.is_unlabelled or not text.isspace()
    )
    parts = in_parts(rows, lines.is_waiting if lines.is_stream else None)
    return Table(
        lines.name,
        options.named("text", "label"),
        parts,
        options,
        warnings,
        kind="lines",
        parser_type=SniffingParser,
    )
