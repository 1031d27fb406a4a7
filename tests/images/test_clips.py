import gzip
import io
import json
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from plato2.images import clips, decoding
from plato2.images.decoding import BrokenImage, frames, opened, picture, transparent_picture
from plato2.images.media import convert, describe
from tests.fixtures.media import encoded, lottie, moving_square, tgs, video, zipped

ANIMATIONS = {
    "vp9": (lambda: video(moving_square()), "video/webm"),
    "vp8": (lambda: video(moving_square(), codec="libvpx"), "video/webm"),
    "h264": (lambda: video(moving_square(), "mp4", "libx264"), "video/mp4"),
    "tgs": (lambda: tgs(lottie()), "application/x-tgsticker"),
    "lottie": (lambda: json.dumps(lottie()).encode(), "video/lottie+json"),
    "was": (lambda: zipped({"animation/animation.json": lottie()}), "application/was"),
    "apng": (lambda: encoded(moving_square(), "PNG", duration=100), "image/png"),
}


def centre_of_red(frame):
    red, green, _ = np.asarray(frame.convert("RGB"), int).transpose(2, 0, 1)
    return np.argwhere(red - green > 150).mean(axis=0)[::-1] + 0.5


@pytest.mark.parametrize("name", ANIMATIONS)
def test_an_animation_gives_its_frames_in_order_with_their_transparency(name):
    make, content_type = ANIMATIONS[name]
    content = make()
    assert describe(content) == (content_type, 96, 64, True)
    with opened(content) as clip:
        assert clip.durations() == pytest.approx([0.1] * 6)
        assert [centre_of_red(frame)[0] for frame in clip.decode([0, 2, 5])] == pytest.approx([16, 41.5, 80], abs=1.5)
    assert centre_of_red(picture(content)) == pytest.approx([54, 32], abs=1.5)
    assert len(frames(content, 4)) == 4
    if name != "h264":
        middle = transparent_picture(content)
        assert middle.getpixel((2, 2))[3] < 8
        assert middle.getpixel((54, 32))[3] > 247


def test_a_half_transparent_lottie_keeps_its_colour():
    assert transparent_picture(tgs(lottie(opacity=50))).getpixel((54, 32)) == pytest.approx((255, 0, 0, 127), abs=2)


def test_a_film_from_a_phone_held_upright_is_turned():
    level = struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
    clockwise = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    before, header, after = video(moving_square(), "mp4", "libx264").partition(b"tkhd")
    content = before + header + after.replace(level, clockwise, 1)
    assert describe(content)[1:3] == (64, 96)
    with opened(content) as clip:
        assert centre_of_red(*clip.decode([0])) == pytest.approx([32, 16], abs=1.5)  # the left has become the top


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_the_size_of_a_turned_photograph_is_that_of_its_picture(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encoded([Image.new("RGB", (96, 64))], format, exif=exif)
    assert describe(content)[1:3] == picture(content).size == (64, 96)


@pytest.mark.parametrize("name", ["vp9", "h264", "tgs"])
@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_FRAMES", 5), ("MAX_PIXELS", 6000), ("MAX_ANIMATION_PIXELS", 36_000)]
)
def test_the_limits_on_images_hold_for_videos_and_lottie(monkeypatch, name, limit, value):
    monkeypatch.setattr(decoding, limit, value)
    with pytest.raises(BrokenImage, match="limit"):
        picture(ANIMATIONS[name][0]())


def test_a_playlist_does_not_lead_to_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.mp4").write_bytes(ANIMATIONS["h264"][0]())
    for start in (b"", b"\x1a\x45\xdf\xa3\n", b"#   ftyp\n"):
        (tmp_path / "list.mp4").write_bytes(start + b"ffconcat version 1.0\nfile private.mp4\n")
        with pytest.raises(BrokenImage):
            picture(tmp_path / "list.mp4")


def test_a_lottie_does_not_show_a_picture_from_the_disk(tmp_path):
    Image.new("RGB", (96, 64), "blue").save(tmp_path / "private.png")
    asset = {"id": "a", "w": 96, "h": 64, "u": f"{tmp_path}/", "p": "private.png", "e": 0}
    layer = {"ty": 2, "ind": 2, "refId": "a", "ip": 0, "op": 6, "st": 0, "ks": {}}
    animation = lottie(assets=[asset])
    animation["layers"].append(layer)
    assert transparent_picture(tgs(animation)).getpixel((2, 2))[3] == 0


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (gzip.compress(b"a letter"), "damaged"),
        (gzip.compress(b"[1, 2]"), "not a Lottie animation"),
        (gzip.compress(b" " * 17 * 1024**2), "^unpacks to more than the limit of 16 MiB"),
        (tgs(lottie(fr=0)), "impossible"),
        (tgs(lottie(layers=7)), "cannot draw"),
        (tgs(lottie())[:-20], "cut short"),
    ],
    ids=range(6),
)
def test_a_faulty_lottie_is_one_broken_image(content, reason):
    with pytest.raises(BrokenImage, match=reason):
        picture(content)


def test_a_lottie_that_crashes_its_renderer_is_one_broken_image():
    itself = {"ty": 0, "refId": "x", "ind": 1, "ip": 0, "op": 6, "st": 0, "ks": {}, "w": 96, "h": 64}
    with pytest.raises(BrokenImage, match="cannot draw"):
        picture(tgs(lottie(assets=[{"id": "x", "layers": [itself]}], layers=[itself])))


def test_sound_alone_is_no_image():
    import av

    file = io.BytesIO()
    with av.open(file, "w", "mp4") as output:
        stream = output.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        output.mux([*stream.encode(silence), *stream.encode()])
    with pytest.raises(BrokenImage, match="no picture"):
        describe(file.getvalue())


@pytest.fixture(scope="module", params=["vp9", "h264"])
def film(request):
    return ANIMATIONS[request.param][0]()


@given(st.floats(0, 1), st.binary(min_size=1, max_size=8), st.booleans())
def test_a_damaged_video_gives_frames_or_one_clear_error(film, place, noise, cut):
    start = int(place * len(film))
    try:
        shown = frames(film[:start] + noise + (b"" if cut else film[start + len(noise) :]), 3)
    except BrokenImage as error:
        assert "\n" not in str(error)
    else:
        assert {(frame.mode, frame.size) for frame in shown} == {("RGB", shown[0].size)}


@pytest.mark.parametrize("name", ["vp9", "tgs", "apng", "jpeg"])
def test_a_shared_image_is_decoded_once_and_gives_the_same_pixels(name, monkeypatch):
    content = encoded([moving_square()[0].convert("RGB")], "JPEG") if name == "jpeg" else ANIMATIONS[name][0]()
    steps = [lambda image: [picture(image, 256)], lambda image: frames(image, 8), lambda image: [picture(image)]]
    expected = [[frame.tobytes() for frame in step(content)] for step in steps]
    shared = decoding.SharedImage(content)
    picture(shared).paste("blue", (0, 0, 96, 64))
    monkeypatch.setattr(decoding, "_clip_of", None)
    monkeypatch.setattr(shared.clip, "_decode", None)
    assert [[frame.tobytes() for frame in step(shared)] for step in steps] == expected
    assert describe(shared)[1:3] == (96, 64)


@pytest.mark.parametrize("name", ANIMATIONS)
def test_the_time_for_a_whole_file_is_limited(name, monkeypatch):
    content = ANIMATIONS[name][0]()
    monkeypatch.setattr(clips, "MAX_SECONDS", 0)
    with pytest.raises(BrokenImage, match=r"^takes longer to decode than the limit"):
        frames(content, 8)


def test_a_small_lottie_whose_frames_are_each_quick_but_too_many_is_refused():
    animation = lottie(count=3000, rate=60, w=512, h=512)
    with pytest.raises(BrokenImage, match=r"^takes longer to decode than the limit"):
        frames(tgs(animation | {"layers": animation["layers"] * 5000}), 8)


def test_a_jpeg_of_endless_scans_is_refused_before_it_is_decoded():
    content = encoded([Image.new("L", (2000, 2000))], "JPEG", progressive=True)
    assert describe(content).width == 2000
    with pytest.raises(BrokenImage, match=r"^takes longer"):
        describe(content[:-2] + content[content.rindex(b"\xff\xda") : -2] * 6000 + content[-2:])


def apple_png(row, colour_type):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    pixels = zlib.compress(b"".join([b"\0", *map(bytes, row)]) * 20)[2:-4]
    header = struct.pack(">IIBBBBB", len(row), 20, 8, colour_type, 0, 0, 0)
    chunks = [(b"CgBI", b"P\0 \6"), (b"IHDR", header), (b"IDAT", pixels[:9]), (b"IDAT", pixels[9:]), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*one) for one in chunks)


@pytest.mark.parametrize(
    ("stored", "colour_type", "seen"),
    [([(10, 20, 250, 255), (0, 0, 51, 51)], 6, [(250, 20, 10, 255), (255, 0, 0, 51)]), ([(1, 2, 3)], 2, [(3, 2, 1)])],
)
def test_an_apple_png_has_its_true_colours_and_goes_out_as_a_standard_one(stored, colour_type, seen):
    content = apple_png(stored, colour_type)
    for frame in (transparent_picture(content), Image.open(convert(content, "png").path)):
        assert [frame.getpixel((x, 19)) for x in range(frame.width)] == seen


def npy(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


@pytest.mark.parametrize("pixel", [[0, 51, 255], [0.0, 51.0, 255.0], [0, 0.2, 1], [-1, -0.6, 1]])
def test_an_array_of_any_usual_scale_is_a_picture(pixel):
    shown = picture(npy(np.array([[pixel] * 3] * 2)))
    assert (shown.size, shown.getpixel((2, 1))) == ((3, 2), (0, 51, 255))


@pytest.mark.parametrize("values", [np.zeros((4, 4)), np.zeros((0, 4, 3)), np.full((1, 1, 3), None)])
def test_another_array_is_one_broken_image(values):
    with pytest.raises(BrokenImage):
        picture(npy(values))
