"""Folders of images or texts, in which a name gives the class."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from oarlock.data.cells.names import value_key
from oarlock.data.hints import Hints
from oarlock.data.notes import Notes
from oarlock.data.sources.arrays import read_npy_folder
from oarlock.data.sources.lines import Lines
from oarlock.data.table import Table, in_parts
from oarlock.errors import DataError, listed
from oarlock.files import open_bytes

PICTURES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
    ".pbm",
)
_LITTER = re.compile(r"\..*|__macosx|thumbs\.db|desktop\.ini", re.IGNORECASE)
_ABOUT = re.compile(r"(readme|licen[cs]e|notice)(\..*)?", re.IGNORECASE)
_IMAGES = re.compile(r"(.*[-_ ])?(images?|imgs?|inputs?|photos?|jpegimages|frames)", re.IGNORECASE)
_MASKS = re.compile(
    r"(.*[-_ ])?(masks?|labels?|annotations?|anns?|segs?|segmentations?(class)?|targets?|gt|"
    r"ground[-_ ]?truths?|trimaps?)",
    re.IGNORECASE,
)
_MASK_ENDING = re.compile(r"[-_.](mask|label|seg|gt)s?$", re.IGNORECASE)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURES


def _files(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename}: cannot read it: {error.strerror}.")

    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(parent))  # a link may lead back
        folders[:] = [
            n
            for n in folders
            if not _LITTER.fullmatch(n) and os.path.realpath(Path(parent, n)) not in seen
        ]
        found += [Path(parent, name) for name in names if not _LITTER.fullmatch(name)]
    return sorted(found)


def subfolders(folder: Path) -> list[Path]:
    try:
        return sorted(p for p in folder.iterdir() if p.is_dir() and not _LITTER.fullmatch(p.name))
    except OSError:
        return []


def unwrapped(folder: Path, classes: Sequence[str] = ()) -> Path:
    """An archive often unpacks to one folder, which holds the others."""
    inner = subfolders(folder)
    is_wrapper = len(inner) == 1 and inner[0].name not in classes and subfolders(inner[0])
    return inner[0] if is_wrapper and not any(map(is_picture, folder.iterdir())) else folder


def read_folder(folder: Path, hints: Hints, notes: Notes) -> Table:
    folder = unwrapped(folder, hints.classes)
    files = _files(folder)
    pictures, arrays = (
        list(filter(is_picture, files)),
        [f for f in files if f.suffix.lower() == ".npy"],
    )
    chosen = pictures or arrays or [file for file in files if not _ABOUT.fullmatch(file.name)]
    if not chosen:
        raise DataError(f"{folder}: the folder has no data in it.")
    for other in sorted(set(files) - set(chosen)):
        notes.add("other", f"{other}: it is not data like the rest, and is skipped.")
    if chosen is arrays:
        return read_npy_folder(folder, arrays, hints, notes)
    hints = dataclasses.replace(hints, missing_values=())  # a class may be named NA
    if pictures:
        return read_pictures(folder, pictures, hints, notes)
    if any(file.parent != folder for file in chosen):
        return _read_documents(folder, chosen, hints, notes)
    return read_class_files(folder, chosen, hints, notes)


def _by_class(
    folder: Path, files: list[Path], hints: Hints, notes: Notes, own: str, cells: Iterator[str]
) -> Table:
    """A row for each file, whose class is the folder that it is in."""
    paths = [file.relative_to(folder) for file in files]
    rows = (
        ([cell, path.parts[0] if len(path.parts) > 1 else "", path.as_posix()], str(folder / path))
        for cell, path in zip(cells, paths, strict=True)
    )
    return Table(
        str(folder),
        [*hints.named(own, "label"), "file"],
        in_parts(rows),
        hints,
        notes,
        folder,
        "folder",
        files=files,
    )


def read_pictures(folder: Path, files: list[Path], hints: Hints, notes: Notes) -> Table:
    tops = {file: file.relative_to(folder).parts[0] for file in files if file.parent != folder}
    images, masks = (
        [f for f, top in tops.items() if kind.fullmatch(top)] for kind in (_IMAGES, _MASKS)
    )
    if not (images and masks):
        return _by_class(
            folder, files, hints, notes, "image", (str(f.relative_to(folder)) for f in files)
        )

    def key(file: Path) -> str:
        return _MASK_ENDING.sub(
            "", "/".join(file.relative_to(folder).with_suffix("").parts[1:])
        ).casefold()

    by_key = {key(mask): mask for mask in masks}
    if len(by_key) < len(masks):
        twin = next(mask for mask in masks if by_key[key(mask)] != mask)
        raise DataError(f"{twin} and {by_key[key(twin)]} are masks of the same image. Remove one.")
    for lone in sorted(by_key.keys() - set(map(key, images))):
        notes.add(
            "mask", f"{by_key[lone]}: this mask has no image of the same name, and is skipped."
        )
    rows = []
    for image in images:
        own, mask = (
            file.relative_to(folder).as_posix() if file else ""
            for file in (image, by_key.get(key(image)))
        )
        rows.append(([own, mask, own], str(image)))
    return Table(
        str(folder),
        [*hints.named("image", "mask"), "file"],
        in_parts(rows),
        hints,
        notes,
        folder,
        "masks",
        files=files,
    )


def _lines_of(file: Path, hints: Hints, notes: Notes) -> Iterator[str]:
    with open_bytes(file, DataError) as stream:
        yield from Lines(stream, str(file), hints.encoding, notes)


def _read_documents(folder: Path, files: list[Path], hints: Hints, notes: Notes) -> Table:
    return _by_class(
        folder, files, hints, notes, "text", ("".join(_lines_of(f, hints, notes)) for f in files)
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


def read_class_files(folder: Path, files: list[Path], hints: Hints, notes: Notes) -> Table:
    """Each file is a class, and each of its lines a sample."""
    if tables := [
        f.name
        for f in files
        if re.search(r"(?i)\.([ct]sv|jsonl?|parquet|xlsx|npz|ts)(\.gz)?$|ubyte", f.name)
    ]:
        raise DataError(f"{folder}: this is a folder. Name one of its files: {listed(tables)}.")
    rows = (
        ([text, label], f"{file}:{line}")
        for file, label in zip(files, class_names(files, hints.classes), strict=True)
        for line, text in enumerate(_lines_of(file, hints, notes), 1)
        if hints.is_unlabelled or not text.isspace()
    )
    return Table(
        str(folder),
        hints.named("text", "label"),
        in_parts(rows),
        hints,
        notes,
        kind="lines",
        files=files,
    )


def read_lines(lines: Lines, hints: Hints, notes: Notes) -> Table:
    """One text on each line. If the file is named for a class, that is their label."""
    label = class_names([Path(lines.name)], hints.classes)[0]
    label = label if label in hints.classes else ""
    rows = (
        ([text, label], lines.count) for text in lines if hints.is_unlabelled or not text.isspace()
    )
    parts = in_parts(rows, lines.is_waiting if lines.is_stream else None)
    return Table(lines.name, hints.named("text", "label"), parts, hints, notes, kind="lines")
