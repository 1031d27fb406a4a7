import io
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from plato2.errors import UserError
from plato2.images import decoding
from plato2.images.decoding import BrokenImage, find_images, frames, picture
from tests.fixtures.ocr import captioned


def encoded(image, kind="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


RED = Image.new("RGB", (40, 20), "red")


def test_folders_give_what_is_or_claims_to_be_an_image_by_name(tmp_path):
    files = {
        "b/no-extension": encoded(RED, "WEBP"),
        "a.JPG": b"",
        "c.txt": encoded(RED, "BMP"),
        "notes.txt": b"BM is how this note starts",
        ".DS_Store": encoded(RED),
        ".thumbnails/a.png": encoded(RED),
        "__MACOSX/a.png": encoded(RED),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "b/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")

    assert list(find_images([tmp_path])) == [tmp_path / name for name in ("a.JPG", "b/no-extension", "c.txt")]
    assert list(find_images([tmp_path / "notes.txt"])) == [tmp_path / "notes.txt"]


def test_a_missing_path_is_refused_before_any_image_is_given(tmp_path):
    RED.save(tmp_path / "a.png")
    with pytest.raises(UserError, match="gone: no such file"):
        next(find_images([tmp_path, tmp_path / "gone"]))


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("1", "PNG"), ("L", "JPEG"), ("LA", "PNG"), ("P", "GIF"), ("CMYK", "JPEG"), ("RGB", "AVIF"), ("RGBA", "TIFF")],
)
def test_every_colour_mode_shows_the_same_picture(mode, kind):
    original = captioned("MODE")
    shown = picture(encoded(original.convert("RGB").convert(mode), kind))
    assert shown.mode == "RGB"
    assert np.abs(np.asarray(shown, int) - np.asarray(original.convert("RGB"))).mean() < 5


def test_sixteen_bits_are_scaled_and_not_clipped():
    ramp = Image.fromarray(np.array([[0, 13107, 65535]], np.uint16))
    assert np.asarray(picture(encoded(ramp)))[0, :, 0].tolist() == pytest.approx([0, 51, 255], abs=1)


def test_exif_turns_the_picture_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = captioned("UP").convert("RGB")
    assert picture(encoded(upright.transpose(Image.Transpose.ROTATE_90), exif=exif)).tobytes() == upright.tobytes()


@pytest.mark.parametrize(("inks", "paper"), [(["black"], 255), (["white"], 0), (["black", "white"], 128)])
def test_transparency_becomes_a_shade_that_hides_no_text(inks, paper):
    sheet = Image.new("RGBA", (320, 320))
    for row, ink in enumerate(inks):
        sheet.paste(captioned("CLEAR", ink, (0, 0, 0, 0)), (0, 160 * row))
    assert picture(encoded(sheet)).getpixel((0, 0)) == (paper,) * 3


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_the_one_frame_with_a_caption_is_among_those_chosen(kind):
    film = [captioned("", paper=(255 - index,) * 3, size=(160, 80)) for index in range(100)]
    film[71] = captioned("BLINK", size=(160, 80))
    chosen = frames(encoded(film[0], kind, save_all=True, append_images=film[1:]), 4)
    assert [frame.convert("L").getextrema()[0] < 50 for frame in chosen] == [True]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not one of JPEG"),
        (encoded(captioned("CUT"))[:900], "cut short"),
        (encoded(RED, "EPS"), "not one of JPEG"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, content, reason):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(BrokenImage, match=f"a.png: .*{reason}"):
        picture(tmp_path / "a.png")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_PIXELS", "MAX_FRAMES", "MAX_ANIMATION_PIXELS"])
def test_each_limit_refuses(monkeypatch, limit):
    film = encoded(RED, "GIF", save_all=True, append_images=[Image.new("RGB", RED.size, "blue")])
    monkeypatch.setattr(decoding, limit, 1)
    with pytest.raises(BrokenImage, match="limit"):
        frames(film, 4)


def test_a_header_that_claims_billions_of_pixels_is_refused():
    content = encoded(RED, "GIF")
    with pytest.raises(BrokenImage, match="more pixels than the limit"):
        picture(content[:6] + b"\xff" * 4 + content[10:])


@given(st.sampled_from(["PNG", "JPEG", "WEBP", "TIFF"]), st.integers(0, 10_000), st.binary(max_size=4))
def test_damage_gives_a_picture_or_a_broken_image(kind, place, junk):
    content = encoded(RED, kind)
    place %= len(content)
    try:
        assert frames(content[:place] + junk + content[place + 2 :], 4)[0].mode == "RGB"
    except BrokenImage as error:
        assert error.reason


def test_the_end_of_a_busy_clip_is_looked_at():
    noise = np.random.default_rng(0).integers(256, size=(30, 160, 320), dtype=np.uint8)
    film = [*(Image.fromarray(each).convert("RGBA") for each in noise), captioned("THE END")]
    chosen = frames(encoded(film[0], save_all=True, append_images=film[1:], compress_level=0), 4)
    assert len(chosen) == 4
    assert chosen[-1].tobytes() == film[-1].convert("RGB").tobytes()
