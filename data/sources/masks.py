"""Pairs images with their masks, under the names that people give to both and to their folders."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.data.file_kinds import is_image
from oarlock.data.images.lookup import MASK_WORDS, SPLIT_WORDS, name_words, splits_in
from oarlock.data.images.pixel_arrays import ImageError, opened

_IMAGE = "images?|imgs?|inputs?|photos?|frames?|leftimg8bit"
_MASK = "|".join(
    [r"ground[-_ ]?truths?|(?:1st|2nd)_manual|manual\d|gtfine|gtcoarse", *sorted(MASK_WORDS)]
)
_VARIANT = "class|object|color|(?:label|instance)(?:train)?ids"
_SPLIT = "|".join(SPLIT_WORDS)


def _folder_pattern(words: str) -> re.Pattern[str]:
    """Matches train_masks, TrainMasks, masks_train and masks2, but not mask_dataset."""
    start = r"(.*([-_. ]|(?-i:(?<=[a-z])(?=[A-Z]))))?"
    return re.compile(rf"{start}({words})([-_. ]?({_SPLIT}|{_VARIANT}|tr|ts|png|jpe?g|\d+))*", re.I)


_IMAGE_FOLDER = _folder_pattern(f"{_IMAGE}|jpegimages")
_MASK_FOLDER = _folder_pattern(_MASK)
_MASK_MARK = re.compile(rf"(?<![a-z])({_MASK})(?![a-z])", re.I)
_ROLE_MARK = re.compile(rf"(?<![a-z])({_IMAGE}|({_MASK})([-_.]?({_VARIANT}))?)(?![a-z])[-_. ]*")
_SPLIT_MARK = re.compile(rf"[-_. ]({_SPLIT})$")
_LAST_WORD = re.compile(r"[-_.]([^\W\d_]+|0000)$")  # nnU-Net numbers an image's channel
_PADDING = re.compile(r"(?<![\d.])0+(?=\d)")
# Cityscapes, VOC and DRIVE have several masks for an image. These are not the one to learn.
_LESSER_WORDS = frozenset(("color", "instance", "object", "nd", "coarse"))
_PEEKED_AT = 8


class Pairs(NamedTuple):
    """The images of a folder, each with its mask."""

    masks: dict[Path, Path | None]  # of each image
    lone_masks: list[Path]
    problem: str  # why they cannot be trained on, or else the empty string


class _File(NamedTuple):
    path: Path
    folders: tuple[str, ...]  # below the one that all the files share
    stem: str

    def is_in(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.folders))

    @property
    def splits(self) -> set[str]:
        return splits_in("/".join(self.folders)) or splits_in(self.stem)

    @property
    def bare_name(self) -> str:
        """What is left of img_007 and of 007_Mask."""
        return _ROLE_MARK.sub("", self.stem.casefold()).strip("-_. ")


FolderKey = Callable[[_File], Hashable]


def _folders_less_roles(file: _File) -> Hashable:
    """site1_images/a and site1_masks/a are alike, and not like site2_masks/a."""
    names = (_ROLE_MARK.sub("", name.casefold()).strip("-_. ") for name in file.folders)
    return tuple(filter(None, names))


def _other_folders(file: _File) -> Hashable:
    """JPEGImages/a and SegmentationClass/a are alike."""
    roles = _IMAGE_FOLDER, _MASK_FOLDER
    return tuple(name for name in file.folders if not any(own.fullmatch(name) for own in roles))


def _same_splits(file: _File) -> Hashable:
    """scans/a and masks/a are alike."""
    return frozenset(splits_in("/".join(file.folders)))


def pair_masks(paths: Sequence[Path]) -> Pairs | None:
    """The images and their masks; or None if these files are not laid out as such."""
    shared = len(Path(os.path.commonpath(list({path.parent for path in paths}))).parts)
    files = [_File(path, path.parts[shared:-1], path.stem) for path in paths]
    masks = [file for file in files if file.is_in(_MASK_FOLDER)]
    others = [file for file in files if not file.is_in(_MASK_FOLDER)]
    images = [file for file in others if file.is_in(_IMAGE_FOLDER)]
    if masks and images:
        return _in_own_folders(images, masks, (_folders_less_roles, _other_folders))
    # Here they may be classes too, as in face/1.jpg and mask/1.jpg. So the pixels must agree.
    if masks and others:
        pairs = _in_own_folders(others, masks, (_folders_less_roles, _other_folders, _same_splits))
        if any(pairs.masks.values()) and _look_like_masks(masks):
            return pairs
    return _side_by_side(files)


def _in_own_folders(images: list[_File], masks: list[_File], keys: Sequence[FolderKey]) -> Pairs:
    """Pairs by the strictest comparison of names that finds any."""
    for named in (lambda files: files, _without_shared_ending):
        for key in keys:
            pairs = _pair(named(images), named(masks), key)
            if len(pairs.lone_masks) < len(masks):
                return pairs
    return pairs


def _side_by_side(files: list[_File]) -> Pairs | None:
    """Pairs x.png with x_mask.png in the same folder, if that is how most such files are named."""
    masks = [file for file in files if _MASK_MARK.search(file.stem)]
    if not masks:
        return None
    images = [file for file in files if not _MASK_MARK.search(file.stem)]
    for named in (images, _without_shared_ending(images)):
        pairs = _pair(named, masks, lambda file: file.folders)
        if len(masks) - len(pairs.lone_masks) > max(len(masks) / 2, len(images) / 10):
            return pairs
    return None


def _without_shared_ending(files: list[_File]) -> list[_File]:
    """Takes off a word that all the names end in, such as CamVid's _L."""
    endings = {found and found[0] for found in (_LAST_WORD.search(file.stem) for file in files)}
    if len(endings) > 1:
        return files
    return [file._replace(stem=_LAST_WORD.sub("", file.stem)) for file in files]


def _look_like_masks(files: list[_File]) -> bool:
    """Whether a few colours fill most of each, as they do in no photo."""
    shares = []
    for file in files[:: len(files) // _PEEKED_AT + 1]:
        with contextlib.suppress(ImageError), opened(file.path) as image:
            colours = image.convert("RGB").getcolors(256) or []
            counts = sorted((count for count, _ in colours), reverse=True)
            shares.append(sum(counts[:16]) / (image.width * image.height))
    return min(shares, default=0) > 0.8


def _name_keys(file: _File, is_mask: bool) -> list[str]:
    """A file's names, from the strictest to the loosest. The first pairs x.jpg with x.jpg.png."""
    stem = file.stem.rpartition(".")[0] if is_mask and is_image(file.stem) else file.stem
    bare = file._replace(stem=stem).bare_name
    marked = _SPLIT_MARK.sub("", bare)
    if is_mask and is_image(marked):
        marked = marked.rpartition(".")[0]
    unmarked = _MASK_MARK.sub("", stem).strip("-_. ") if is_mask else stem
    unpadded = _PADDING.sub("", marked)
    return [file.stem if is_mask else file.path.name, stem, unmarked, bare, marked, unpadded]


def _pair(images: list[_File], masks: list[_File], folder_key: FolderKey) -> Pairs:
    by_key = defaultdict(list)
    for image in images:
        for name in enumerate(_name_keys(image, is_mask=False)):
            by_key[folder_key(image), name].append(image)
    claims: dict[_File, list[_File]] = {image: [] for image in images}
    lone = []
    problems = []
    for mask in masks:
        choices = (
            [each for each in by_key.get((folder_key(mask), name), ()) if _may_pair(each, mask)]
            for name in enumerate(_name_keys(mask, is_mask=True))
        )
        owners = next(filter(None, choices), [])
        if not owners:
            lone.append(mask.path)
            continue
        claims[owners[0]].append(mask)
        if len(owners) > 1:
            problems.append(
                f"{mask.path} may be the mask of {owners[0].path} or of {owners[1].path}. "
                "Rename or remove one."
            )
    chosen: dict[Path, Path | None] = {}
    for image, own in claims.items():
        best = _best_masks(image, own)
        chosen[image.path] = best[0] if best else None
        if len(best) > 1:
            problems.append(f"{best[0]} and {best[1]} are masks of the same image. Remove one.")
    problems += _lone_problems(chosen, lone)
    return Pairs(chosen, lone, next(iter(problems), ""))


def _may_pair(image: _File, mask: _File) -> bool:
    """Whether their splits agree: test_images/1.png is not the image of train_masks/1.png."""
    return not (image.splits and mask.splits) or bool(image.splits & mask.splits)


def _best_masks(image: _File, masks: list[_File]) -> list[Path]:
    if len(masks) < 2:
        return [mask.path for mask in masks]

    def rank(mask: _File) -> tuple[bool, int, bool]:
        words = name_words("/".join((*mask.folders, mask.stem)))
        extra = set(words) - set(name_words(image.stem))
        is_for_training = words[-2:] == ["train", "ids"]
        return "manual" not in words, len(extra & _LESSER_WORDS), not is_for_training

    best = min(map(rank, masks))
    return [mask.path for mask in masks if rank(mask) == best]


def _lone_problems(masks: dict[Path, Path | None], lone: list[Path]) -> list[str]:
    """The errors about masks with no image. Many are a sign of names that do not pair up."""
    paired = {mask.with_suffix(""): mask for mask in masks.values() if mask}
    for mask in lone:
        numbered = re.fullmatch(r"(.*mask)[-_ ]\d", mask.stem)  # x_mask_1, beside x_mask
        if numbered and (first := paired.get(mask.with_name(numbered[1]))):
            return [f"{first} and {mask} are masks of the same image. Merge them into one."]
    bare = [image for image, mask in masks.items() if mask is None]
    if min(len(bare), len(lone)) <= len(paired) / 10:
        return []
    return [
        f"{bare[0]} has no mask, and {lone[0]} has no image: {len(lone):,} of the masks pair "
        "with none. Name each mask like its image, as in x.jpg and x.png or x_mask.png."
    ]
