import numpy as np
import pytest
from PIL import Image, ImageCms
from pydantic import ValidationError

from evenhand.config.samples import Preprocess
from evenhand.core.errors import InputError
from evenhand.data.samples import images
from support import pictures


def prepared(data, **config):
    return pictures.opened(images.preprocess(data, Preprocess(**config), "a.png")[0])


def distance(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize("draw", [pictures.phone_photo, pictures.cmyk, pictures.transparent])
def test_an_image_comes_out_upright_in_rgb_with_no_metadata(draw):
    image = prepared(draw())
    assert (image.mode, image.info, dict(image.getexif())) == ("RGB", {}, {})
    assert distance(image, pictures.upright()) < 4


def test_sixteen_bits_are_scaled_and_not_clipped():
    grey = pictures.upright().convert("L").convert("RGB")
    assert distance(prepared(pictures.sixteen_bit()), grey) == 0


def test_a_palettes_transparent_colour_becomes_white():
    data = pictures.encoded(Image.new("P", (4, 4), 0), "gif", transparency=0)
    assert prepared(data).getpixel((0, 0)) == (255, 255, 255)


def test_a_colour_profile_is_applied_and_dropped():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    image = prepared(pictures.encoded(pictures.upright(), icc_profile=swapped))
    assert (image.getpixel((0, 0)), image.info) == ((0, 0, 255), {})


def test_max_side_only_shrinks_and_size_is_exact():
    data = pictures.transparent()
    assert [prepared(data, max_side=side).size for side in (48, 500)] == [(48, 32), (96, 64)]
    assert prepared(data, size="10x20", format="webp").size == (10, 20)
    assert images.decoded(images.resize(data, (5, 7))) == ("image/png", (5, 7))
    with pytest.raises(ValidationError, match="both set"):
        Preprocess(max_side=1, size="1x1")


@pytest.mark.parametrize("data", [b"", b"<html>", pictures.sixteen_bit()[:150]])
def test_what_does_not_decode_to_the_end_is_no_image(data):
    assert images.decoded(data) is None
    with pytest.raises(InputError, match=r"a.png is damaged"):
        prepared(data)


def test_an_enormous_image_is_refused():
    with pytest.raises(InputError, match="Scale it down"):
        prepared(pictures.encoded(Image.new("1", (12_000, 11_000))))
    with pytest.raises(InputError, match="Scale it down"):
        prepared(pictures.cmyk(), size="90000x90000")


def test_levels_with_no_known_white_are_refused():
    with pytest.raises(InputError, match="levels outside 0 to 1"):
        prepared(pictures.encoded(Image.new("F", (2, 2), 300.0), "tiff"))


def test_a_size_is_width_by_height():
    assert images.parse_size("1024x768") == (1024, 768)
    with pytest.raises(InputError, match="no size"):
        images.parse_size("1024")
