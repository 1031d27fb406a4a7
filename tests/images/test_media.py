import numpy as np
import pytest
from PIL import Image, ImageSequence

from plato2.errors import UserError
from plato2.images.decoding import BrokenImage, opened
from plato2.images.media import convert, describe
from tests.fixtures.media import encoded, lottie, moving_square, tgs, video


def played(path):
    """The frames and the length in seconds, read by Pillow, or by FFmpeg with the decoder that keeps transparency."""
    if path.suffix != ".webm":
        shown = [(one.convert("RGBA"), one.info.get("duration", 0)) for one in ImageSequence.Iterator(Image.open(path))]
        return [frame for frame, _ in shown], sum(time for _, time in shown) / 1000
    import av

    with av.open(str(path)) as container:
        [stream] = container.streams  # no sound
        assert stream.codec_context.name == "vp9"
        assert stream.guessed_rate <= 30
        decoder = av.CodecContext.create("libvpx-vp9", "r")
        decoded = [frame for packet in container.demux() for frame in decoder.decode(packet)]
        return [Image.fromarray(frame.to_ndarray(format="rgba")) for frame in decoded], container.duration / 1e6


def noise(count, size, channels=3):
    values = np.random.default_rng(0).integers(0, 256, (count, *size[::-1], channels), np.uint8)
    return list(map(Image.fromarray, values))


@pytest.mark.parametrize("format", ["webp", "png", "gif", "webm"])
@pytest.mark.parametrize("source", ["gif", "webm", "tgs"])
def test_a_copy_keeps_the_movement_the_timing_and_the_transparency(source, format):
    content = {
        "gif": lambda: encoded(moving_square(), "GIF", duration=100, disposal=2),
        "webm": lambda: video(moving_square()),
        "tgs": lambda: tgs(lottie()),
    }[source]()
    path, content_type = convert(content, format, 48)
    frames, seconds = played(path)
    assert describe(path) == (content_type, 48, 32, True)
    assert content_type.endswith(format)
    assert (len(frames), seconds) == (6, pytest.approx(0.6, abs=0.02))
    for frame, (solid, clear) in [(frames[0], (8, 40)), (frames[-1], (40, 8))]:  # and it leaves no trail
        assert frame.getpixel((solid, 16)) == pytest.approx((255, 0, 0, 255), abs=25)
        assert frame.getpixel((clear, 16))[3] < 10


def test_uneven_timing_is_kept():
    path, _ = convert(encoded(moving_square(3), "GIF", duration=[50, 1500, 200], disposal=2), "webp")
    with opened(path) as clip:
        assert clip.durations() == [0.05, 1.5, 0.2]


def test_a_faint_sticker_does_not_vanish_in_a_gif():
    frames, _ = played(convert(tgs(lottie(opacity=30)), "gif").path)
    assert [frames[0].getpixel((x, 32))[3] for x in (16, 80)] == [255, 0]


def test_a_browser_gets_webp_for_a_tiff_and_one_frame_for_a_thumbnail():
    assert describe(convert(encoded(noise(1, (40, 30)), "TIFF")).path) == ("image/webp", 40, 30, False)
    assert describe(convert(tgs(lottie()), side=192, still=True).path) == ("image/webp", 192, 128, False)


@pytest.mark.parametrize(("sides", "shown"), [([30, 30, 4, 4, 4], 30), ([30, 28, 26, 24, 22], 26)])
def test_a_thumbnail_is_the_middle_frame_unless_the_sticker_has_shrunk_away_there(sides, shown):
    frames = [Image.new("RGBA", (32, 32)) for _ in sides]
    for number, (frame, side) in enumerate(zip(frames, sides, strict=True)):
        frame.paste((number, 0, 0, 255), (0, 0, side, side))
    [still], _ = played(convert(encoded(frames, "PNG"), "png", still=True).path)
    assert still.getbbox() == (0, 0, shown, shown)


def test_an_image_that_is_already_as_asked_is_not_encoded_again():
    content = encoded(moving_square(), "GIF")
    assert convert(content, "gif", 96).path.read_bytes() == content


@pytest.mark.parametrize(
    ("platform", "moves", "content_type", "size", "most_bytes", "most_seconds"),
    [
        ("telegram", False, "image/webp", (512, 384), 512_000, 0),
        ("telegram", True, "video/webm", (512, 64), 256_000, 3),
        ("whatsapp", False, "image/webp", (512, 512), 100_000, 0),
        ("whatsapp", True, "image/webp", (512, 512), 500_000, 10),
        ("discord", False, "image/png", (320, 320), 512_000, 0),
        ("discord", True, "image/gif", (320, 320), 512_000, 5),
        ("qq", False, "image/png", (512, 384), 2 * 1024**2, 0),
        ("qq", True, "image/gif", (512, 64), 2 * 1024**2, 12),
    ],
)
def test_noise_that_is_too_heavy_and_too_long_meets_a_platform_s_rules(
    platform, moves, content_type, size, most_bytes, most_seconds
):
    frames = noise(24, (512, 64), 4) if moves else noise(1, (600, 450), 4)
    path, given_type = convert(encoded(frames, "PNG", duration=500, compress_level=0), platform)
    shown, seconds = played(path)
    assert (given_type, shown[0].size, len(shown) > 1) == (content_type, size, moves)
    assert path.stat().st_size <= most_bytes
    assert most_seconds - 0.2 <= seconds <= most_seconds


def test_telegram_gets_at_most_thirty_frames_a_second():
    frames, seconds = played(convert(tgs(lottie(count=30, rate=60)), "telegram", 64).path)
    assert (len(frames), seconds) == (15, pytest.approx(0.5, abs=0.01))


def test_frames_that_come_in_bursts_do_not_make_a_copy_too_long():
    content = encoded(noise(140, (16, 16)), "PNG", duration=[650, *[20, 688] * 69, 20])
    assert 4.9 <= played(convert(content, "discord", 16).path)[1] <= 5


def test_a_copy_is_made_once_and_follows_its_file(tmp_path, monkeypatch):
    file = tmp_path / "sticker.png"
    Image.new("RGB", (40, 40), "red").save(file)
    first = convert(file, "gif", 20)
    Image.new("RGB", (40, 40), "blue").save(file)
    second = convert(file, "gif", 20)
    assert [played(one.path)[0][0].getpixel((0, 0)) for one in (first, second)] == [(255, 0, 0, 255), (0, 0, 255, 255)]
    monkeypatch.setattr("plato2.images.media.opened", None)
    assert convert(file, "gif", 20) == second


def test_a_copy_leaves_out_where_a_photograph_was_taken():
    exif = Image.Exif()
    exif[0x010E] = "at home"
    for format in ("webp", "png"):
        assert b"at home" not in convert(encoded(noise(1, (40, 30)), "JPEG", exif=exif), format).path.read_bytes()


def test_mistakes_are_named():
    content = encoded(noise(1, (8, 8)), "PNG")
    with pytest.raises(UserError, match="did you mean webp"):
        convert(content, "wepb")
    with pytest.raises(UserError, match="from 16 to 2048"):
        convert(content, "png", 100_000)
    with pytest.raises(BrokenImage):
        convert(b"<svg onload='alert(1)'/>", "png")
