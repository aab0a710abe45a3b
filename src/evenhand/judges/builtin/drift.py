"""The judge `drift`: how much an edit changed the image's structure outside its target box."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from evenhand.core.records.samples import Sample
from evenhand.core.store import File
from evenhand.judges.base import Control, Must, Reply, control, judge
from evenhand.judges.reading.text import as_text, column

if TYPE_CHECKING:
    from PIL.Image import Image

PADDING = 48 / 1024
"""Of the longer side."""
_FLAT = 1e-3
"""Gradient magnitudes that deviate by less, in levels of 255, are rounding."""


def _source(sample: Sample) -> File:
    if not (images := [file for file in sample.files if file.is_image]):
        raise ValueError("it has no image. Name one in its `file` column.")
    return images[0]


def _padded_box(sample: Sample, width: int, height: int) -> tuple[int, int, int, int]:
    given = as_text(column(sample, "box"))
    try:
        parts = given.strip("[]() ").replace(",", " ").split()
        left, top, right, bottom = (float(part.strip('"')) for part in parts)
    except ValueError:
        raise ValueError(f"its box is {given}. Write it as [left, top, right, bottom].") from None
    if max(right, bottom) <= 1:
        left, top, right, bottom = left * width, top * height, right * width, bottom * height
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        raise ValueError(
            f"its box {given} does not lie in the frozen image of {width}x{height}. Give [left, "
            "top, right, bottom] in that image's pixels, or as fractions from 0 to 1."
        )
    pad = PADDING * max(width, height)
    box = (
        max(0, math.floor(left - pad)),
        max(0, math.floor(top - pad)),
        min(width, math.ceil(right + pad)),
        min(height, math.ceil(bottom + pad)),
    )
    if box == (0, 0, width, height):
        raise ValueError(f"its box {given}, once padded, leaves nothing outside. Make it smaller.")
    return box


def _check(sample: Sample, _: object) -> None:
    source = _source(sample)
    if source.width and source.height:
        _padded_box(sample, source.width, source.height)


def _gradients(image: "Image") -> Any:
    import numpy as np

    if image.mode.startswith("I"):  # 16 bits, which convert() would clip and not scale
        luma = np.asarray(image, dtype=np.float32) / 257
    else:
        luma = np.asarray(image.convert("RGB").convert("F"))
    return np.hypot(*np.gradient(luma))


def _controls() -> Iterator[Control]:
    import numpy as np
    from PIL import Image

    blocks = np.random.default_rng(0).integers(40, 200, (32, 32, 3), dtype=np.uint8)
    scene = Image.fromarray(blocks).resize((128, 128), Image.Resampling.BICUBIC)
    edited = scene.copy()
    edited.paste("red", (48, 48, 80, 80))
    outputs: list[tuple[Must, str, Image.Image]] = [
        ("accept", "edited-in-the-box", edited),
        ("accept", "tinted", scene.point(lambda level: level + 12)),
        ("reject", "mosaic", scene.reduce(8).resize(scene.size, Image.Resampling.NEAREST)),
        ("reject", "mirrored", scene.transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
        ("reject", "blank", Image.new("RGB", scene.size, "grey")),
    ]
    for must, name, output in outputs:
        files = {f"{name}.png": output}
        yield control(must, "", inputs={"scene.png": scene}, files=files, box=[48, 48, 80, 80])


@judge(
    low=0,
    high=200,
    better="lower",
    threshold=10,
    operands="the frozen input and the native output, outside the padded box",
    form_only=True,
    check=_check,
    controls=_controls,
)
def drift(sample: Sample, reply: Reply) -> float | tuple[str, str]:
    """How much an edit changed the image outside its box: 0 is not at all.

    100 x (1 - r). Two flat images have drifted by 0, and a flat one from any other by 100.
    """
    import numpy as np

    after = reply.image()
    before = reply.image(_source(sample))
    if after.size != before.size:
        sizes = f"{after.width}x{after.height} and the input {before.width}x{before.height}"
        return "unparsable", f"the output is {sizes}, and nothing is rescaled"
    left, top, right, bottom = _padded_box(sample, *before.size)
    outside = np.ones((before.height, before.width), dtype=bool)
    outside[top:bottom, left:right] = False
    a, b = _gradients(before)[outside], _gradients(after)[outside]
    flat = [a.std() < _FLAT, b.std() < _FLAT]
    if any(flat):
        return 0.0 if all(flat) else 100.0
    return float(100 * (1 - np.corrcoef(a, b)[0, 1]))
