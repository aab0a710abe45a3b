import numpy as np
import pytest
from PIL import Image

from evenhand.core.errors import InputError
from evenhand.judges import accept
from support.judging import builtin

NOISE = Image.fromarray(np.random.default_rng(1).integers(30, 200, (256, 256), dtype=np.uint8))
FLAT = Image.new("L", NOISE.size, 90)


def drift(before, after, box=(100, 100, 150, 150)):
    given = accept(inputs={"in.png": before}, files={"out.png": after}, box=box)
    judge = builtin("drift")
    judge.check_sample(given.sample)
    return judge.rule(given.sample, given.reply)


def painted(box):
    image = NOISE.copy()
    image.paste(255, box)
    return image


def test_it_is_the_stated_correlation():
    after = NOISE.transpose(Image.Transpose.ROTATE_90)
    outside = np.ones((256, 256), dtype=bool)
    outside[88:162, 88:162] = False
    a, b = (np.hypot(*np.gradient(np.array(image, float)))[outside] for image in (NOISE, after))
    assert drift(NOISE, after).score == pytest.approx(100 * (1 - np.corrcoef(a, b)[0, 1]), abs=1e-3)


@pytest.mark.parametrize("box", [[64, 64, 128, 128], "64, 64, 128, 128", "[0.25, 0.25, 0.5, 0.5]"])
def test_the_padding_is_48_pixels_in_1024(box):
    assert drift(NOISE, painted((53, 53, 139, 139)), box).score == 0
    assert drift(NOISE, painted((51, 51, 141, 141)), box).score > 0


def test_a_tint_has_not_drifted_and_a_mosaic_has():
    assert drift(NOISE, NOISE.point(lambda level: level + 40)).score == 0
    assert drift(NOISE, NOISE.reduce(8).resize(NOISE.size, Image.Resampling.NEAREST)).score > 50


def test_sixteen_bits_are_scaled_and_not_clipped():
    assert drift(NOISE, Image.fromarray(np.array(NOISE, np.uint16) * 257)).score < 0.01


def test_flat_images_have_a_defined_score():
    assert drift(FLAT, Image.new("L", FLAT.size, 20)).score == 0
    assert drift(FLAT, NOISE).score == drift(NOISE, FLAT).score == 100


def test_an_output_of_another_size_or_that_does_not_decode_is_unparsable():
    assert "128x128 and the input 256x256" in drift(NOISE, NOISE.reduce(2)).reason
    assert drift(NOISE, b"no image").reason == "out.png does not decode as an image"


@pytest.mark.parametrize(
    ("box", "message"),
    [
        (None, 'column "box"'),
        ("1, 2, 3", "left, top, right, bottom"),
        ([0, 0, 300, 9], "frozen image of 256x256"),
        ([5, 5, 250, 250], "leaves nothing outside"),
    ],
)
def test_a_bad_box_is_named_before_any_call(box, message):
    with pytest.raises(InputError, match=message):
        drift(NOISE, NOISE, box)
