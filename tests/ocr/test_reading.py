from hypothesis import given
from hypothesis import strategies as st

from plato2.ocr.reading import Line, across_frames, in_reading_order


def line(text, left=0.1, top=0.1, width=0.3, score=1.0):
    return Line(text, score, (left, top, left + width, top + 0.05))


PANELS = [
    line("heading", 0.1, 0.02, width=0.8),
    line("left one", 0.05, 0.31),
    line("left two", 0.05, 0.37),
    line("right one", 0.6, 0.30),
    line("right two", 0.6, 0.36),
    line("split", 0.1, 0.905),
    line("footer", 0.45, 0.9),
]


@given(st.permutations(PANELS))
def test_captions_side_by_side_are_read_one_after_the_other(lines):
    assert in_reading_order(lines, aspect=1) == PANELS


def texts(*frames):
    return [found.text for found in across_frames(frames)]


def test_a_caption_that_grows_is_kept_once_and_whole():
    assert texts([line("谢谢")], [line("谢谢老板")], [line("谢谢老")]) == ["谢谢老板"]


def test_successive_captions_keep_their_order():
    assert texts([line("good morning")], [line("good evening")]) == ["good morning", "good evening"]


def test_a_misreading_gives_way_to_the_sure_reading():
    assert texts([line("匠害了", score=0.8)], [line("厉害了")]) == ["厉害了"]


def test_a_repeat_within_one_frame_is_meant():
    chant = [line("go", top=0.1), line("go", top=0.5)]
    assert texts(chant, chant) == ["go", "go"]
