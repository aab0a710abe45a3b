"""Decodes and prepares images. Pillow is imported late, since most studies have none."""

from __future__ import annotations

import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from evenhand.config.samples import Preprocess
from evenhand.core.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

Size = tuple[int, int]

MAX_PIXELS = 120_000_000

_WEB_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_FORMATS = (*_WEB_FORMATS, "BMP", "TIFF", "AVIF")
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {},
    "jpeg": {"quality": 95, "subsampling": 0},
    "webp": {"lossless": True},
}
_ENORMOUS = f"has over {MAX_PIXELS:,} pixels, which is the limit. Scale it down."


def parse_size(text: str) -> Size:
    """Parse a size such as 1024x768."""
    width, _, height = text.lower().partition("x")
    if not (width.isdecimal() and height.isdecimal() and int(width) and int(height)):
        raise InputError(f'"{text}" is no size. Write the width and height like 1024x768.')
    return int(width), int(height)


def decoded(data: bytes) -> tuple[str, Size] | None:
    """Return the media type and size of an image that decodes to its last pixel, else None."""
    try:
        image = _load(data, "The image")
    except InputError:
        return None
    return _media_type(image), image.size


def declared(path: Path) -> tuple[str, Size] | None:
    """Return the media type and size in the header of a PNG, JPEG, GIF or WebP file, else None."""
    with path.open("rb") as file, suppress(Exception):
        image = _open(file, _WEB_FORMATS)
        return _media_type(image), image.size
    return None


def resize(data: bytes, size: Size) -> bytes:
    """Return an image as a PNG, upright, in RGB and at exactly `size`."""
    return _encode(_upright_rgb(data, "The image"), size, "png", "The image")


def preprocess(data: bytes, config: Preprocess, name: str) -> tuple[bytes, Size]:
    """Prepare an image as every arm is sent it. `name` starts an error's sentence."""
    image = _upright_rgb(data, name)
    size = parse_size(config.size) if config.size else _within(image.size, config.max_side)
    return _encode(image, size, config.format, name), size


def thumbnail(data: bytes, max_side: int) -> bytes:
    """Return a small JPEG of an image, for people to look at."""
    image = _upright_rgb(data, "The image")
    image.thumbnail((max_side, max_side))
    image.info.clear()
    image.save(encoded := io.BytesIO(), "jpeg", quality=80)
    return encoded.getvalue()


def _within(size: Size, max_side: int | None) -> Size:
    if max_side is None or max(size) <= max_side:
        return size
    width, height = (max(1, round(side * max_side / max(size))) for side in size)
    return width, height


def _media_type(image: Image) -> str:
    # Phones write JPEG with a second frame, which Pillow calls MPO.
    return "image/jpeg" if image.format == "MPO" else f"image/{image.format}".lower()


def _open(file: IO[bytes], formats: tuple[str, ...]) -> Image:
    import PIL.Image

    with warnings.catch_warnings(action="ignore"):  # MAX_PIXELS stands in for Pillow's warning.
        return PIL.Image.open(file, formats=formats)


def _load(data: bytes, name: str) -> Image:
    import PIL.Image

    try:
        image = _open(io.BytesIO(data), _FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise PIL.Image.DecompressionBombError
        image.load()
    except PIL.Image.DecompressionBombError:
        raise InputError(f"{name} {_ENORMOUS}") from None
    except PIL.UnidentifiedImageError:
        raise InputError(
            f"{name} is damaged, or is none of {', '.join(_FORMATS)}. Save it as PNG or JPEG."
        ) from None
    except Exception as error:  # Each decoder fails in its own way.
        raise InputError(f"{name} is damaged ({error}). Replace it with a whole copy.") from None
    return image


def _upright_rgb(data: bytes, name: str) -> Image:
    import PIL.Image
    import PIL.ImageOps

    image = _load(data, name)
    with suppress(Exception):  # Viewers too show an image as it is stored when its EXIF is broken.
        PIL.ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image, name)
    if not image.has_transparency_data:
        return _srgb(image)
    image = image.convert("RGBA")
    white = PIL.Image.new("RGB", image.size, "white")
    white.paste(_srgb(image), mask=image.getchannel("A"))
    return white


def _eight_bit(image: Image, name: str) -> Image:
    """Scale an image to 8 bits. Pillow's own conversion clips, and turns a 16-bit one white."""
    import numpy as np
    import PIL.Image

    white = 1 if image.mode == "F" else 65535
    levels = np.asarray(image, dtype=np.float32)
    if not (levels.min() >= 0 and levels.max() <= white):
        raise InputError(f"{name} has levels outside 0 to {white}. Save it with 8 or 16 bits.")
    return PIL.Image.fromarray(np.rint(levels * (255 / white)).astype(np.uint8))


def _srgb(image: Image) -> Image:
    """Applies a colour profile, which some servers would honour and others ignore."""
    from PIL import ImageCms

    if profile := image.info.get("icc_profile"):
        source = image if image.mode in ("CMYK", "L") else image.convert("RGB")
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(source, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
    return image.convert("RGB")


def _encode(image: Image, size: Size, format: str, name: str) -> bytes:
    import PIL.Image

    if size[0] * size[1] > MAX_PIXELS:
        raise InputError(f"{name} at {size[0]}x{size[1]} {_ENORMOUS}")
    image = image.resize(size, PIL.Image.Resampling.LANCZOS)
    image.info.clear()  # No location, profile or orientation goes to a server.
    encoded = io.BytesIO()
    try:
        image.save(encoded, format, **_SAVE_OPTIONS[format])
    except (OSError, ValueError) as error:
        raise InputError(f"{name} cannot be saved as {format} ({error}). Use png.") from None
    return encoded.getvalue()
