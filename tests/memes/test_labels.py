import pytest

from plato2.errors import UserError
from plato2.memes.annotations import Annotated, read_annotations
from plato2.memes.labels import Labelled, read_labels
from plato2.storage.tables import write_table

DECOMPOSED = "images/nin\u0303o.png"


@pytest.fixture
def data(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("images/a.png", DECOMPOSED):
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "image,label\nimages/a.png,meme\nimages/niño.png,non-meme\nimages/a.png,meme\n"),
        ("Labels.CSV", "\ufeffMy labels\r\nImage; Label\r\nimages\\a.png; Memes\r\n\r\nimages\\niño.png;No meme\r\n"),
        ("labels.tsv", "image\tlabel\nimages/a.png\tMEME\nx.png\tDoubtful\ny.png\t\nimages/niño.png\tnon_meme"),
        (
            "labels.jsonl",
            '{"image": "images/a.png", "Label": "meme"}\n{"image": "y.png", "label": null}\n'
            '{"image": "images/niño.png", "label": "nonmeme", "tags": ["own"]}',
        ),
    ],
)
def test_labels_read_the_same_however_they_were_saved(data, name, text):
    (data / name).write_bytes(text.encode())
    expected = [Labelled(data / "images/a.png", "meme"), Labelled(data / DECOMPOSED, "non-meme")]
    assert read_labels(data) == read_labels(data / name) == expected


def test_folders_name_the_labels(tmp_path):
    for name in ("Non Memes/deep/a.png", "stickers/b.png", "doubtful/c.png", "__MACOSX/stickers/b.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    assert [(item.image.name, item.label) for item in read_labels(tmp_path)] == [
        ("a.png", "non-meme"),
        ("b.png", "sticker"),
    ]


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ("images/a.png,stiker", "line 2: .*did you mean sticker"),
        ("images/gone.png,meme", "line 2: there is no image images/gone.png"),
        (f"{'long' * 99}.png,meme", "line 2: there is no image"),
        (",meme", "line 2: names no image"),
        ("images/a.png,meme\nimages/a.png,sticker", "line 3: a.png is sticker here and meme above"),
        ("images/a.png,", "no labelled images"),
    ],
)
def test_a_faulty_label_is_placed(data, rows, fault):
    (data / "labels.csv").write_text(f"image,label\n{rows}")
    with pytest.raises(UserError, match=fault):
        read_labels(data)


def test_annotations_of_one_image_are_joined_by_kind(data):
    (data / "annotations.jsonl").write_text(
        '{"image": "images/a.png", "split": "Test", "descriptions": ["a cat", " "], "interpretation": "so tired"}\n'
        '{"image": "images/a.png", "split": "val", "description": "a bed"}\n{"image": "unannotated.png"}'
    )
    texts = {"description": ["a cat", "a bed"], "interpretation": ["so tired"]}
    assert read_annotations(data) == [Annotated(data / "images/a.png", True, texts)]


def test_a_table_that_we_wrote_gives_its_text_back(data):
    write_table(data / "export.csv", ["image", "text", "description"], [["images/a.png", "OCR", "=1+1, he says"]])
    assert read_annotations(data / "export.csv")[0].texts == {"description": ["=1+1, he says"]}


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ('{"image": "images/a.png", "description": {"a": 1}}', 'line 1: "description" must be texts'),
        ('{"image": "images/a.png", "description": "x", "split": "trian"}', "did you mean train"),
        ('{"image": "images/a.png", "description": "x", "split": "val"}\n' * 2 + "[]", "line 3: expected an object"),
        (
            '{"image": "images/a.png", "description": "x", "split": "val"}\n'
            '{"image": "images/a.png", "description": "y"}',
            "both trained on and held out",
        ),
        ('{"image": "images/a.png", "caption": "x"}', "no image has a description"),
    ],
)
def test_a_faulty_annotation_is_placed(data, lines, fault):
    (data / "annotations.jsonl").write_text(lines)
    with pytest.raises(UserError, match=fault):
        read_annotations(data)
