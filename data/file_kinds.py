"""What kind of data a file holds, by the ending of its name, and files that are held in cells."""

from __future__ import annotations

import os
import re
import zlib

IMAGE = "images"
GZIP_START = b"\x1f\x8b"
_ENDINGS = {
    IMAGE: "png apng jpg jpeg jpe jfif mpo bmp gif tif tiff webp avif pgm ppm pbm pnm",
    "HEIC photos": "heic heif hif",
    "camera RAW photos": "arw cr2 cr3 dng nef orf pef raf rw2 srw",
    "images of another format": "exr hdr ico jp2 jxl psd svg tga",
    "medical scans": "dcm dicom mha mhd nii nrrd svs",
    "sound": "aac aif aiff flac m4a mid midi mp3 oga ogg opus sph wav wma",
    "video": "3gp avi flv m4v mkv mov mp4 mpeg mpg webm wmv",
    "PDF or Office documents": "doc docx odt pdf ppt pptx",
}
PHOTO_KINDS = ("HEIC photos", "camera RAW photos", "images of another format", "medical scans")
_KINDS = {f".{ending}": kind for kind, endings in _ENDINGS.items() for ending in endings.split()}
_LITTER = re.compile(r"\..*|~\$.*|__macosx|@eadir|thumbs\.db|desktop\.ini", re.IGNORECASE)
_LONGEST_KEY = 32  # bytes, of a UUID or a hash


def kind_of(name: str | os.PathLike[str]) -> str:
    """IMAGE, a kind that Oarlock cannot read such as "sound", or else the empty string."""
    plain = os.fspath(name).lower().replace(".nii.gz", ".nii")
    _, dot, ending = plain.rpartition(".")
    return _KINDS.get(dot + ending, "")


def is_image(name: str | os.PathLike[str]) -> bool:
    """Whether a file's name ends like that of an image that can be read."""
    return kind_of(name) == IMAGE


def is_litter(name: str) -> bool:
    """Whether a file or a folder is one that a system or an editor leaves beside the data."""
    return bool(_LITTER.fullmatch(name))


class Blob(bytes):
    """A cell of bytes that are not text. Its text tells it from others, and fits in a message."""

    def __str__(self) -> str:
        if len(self) <= _LONGEST_KEY:
            return f"<{self.hex()}>"
        return f"<{len(self)} bytes, CRC {zlib.crc32(self):08x}>"
