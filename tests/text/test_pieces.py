import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato2 import UserError
from plato2.checkpoints import open_checkpoint
from plato2.embeddings import sentences
from plato2.text import load_tokenizer
from plato2.text.pieces import PieceTokenizer
from tests.fixtures.knover import write_vocabulary


@pytest.fixture(scope="module")
def tokenizer(knover_release):
    return PieceTokenizer(knover_release / "vocab.txt", knover_release / "spm.model", jieba=False)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("  thank \t\n you ", "thank you"),
        ("café", "cafe"),
        ("ｙｅｓ", "yes"),
        ("don’t “go” — now", 'don\'t "go" - now'),
        ("tha\u200bnk\x00 you\ud83d", "thank you"),
    ],
)
def test_text_is_normalised_as_knover_does(tokenizer, typed, plain):
    assert tokenizer.encode([typed]) == tokenizer.encode([plain])


def test_case_is_kept_and_text_comes_back(tokenizer):
    assert tokenizer.decode(tokenizer.encode(["Thank you, I am happy!"])[0]) == "Thank you, I am happy!"


@given(st.lists(st.text() | st.sampled_from(["[CLS]", "[SEP]", "[MASK]", "<s>", "</s>"])).map("".join))
def test_no_text_becomes_a_special_token(tokenizer, text):
    assert set(tokenizer.encode([text])[0]) <= {0, *range(3, tokenizer.size - 1)}


def test_chinese_comes_back_without_jiebas_spaces(tiny_unified):
    tokenizer = load_tokenizer(tiny_unified)
    assert tokenizer.decode(tokenizer.encode(["我今天好累 so tired 啊"])[0]) == "我今天好累so tired啊"


@pytest.mark.parametrize("text", ["好的，谢谢你！", "你好吗？我好累……", "OK，我们8:30吃饭！", "我今天好累！！"])
def test_chinese_comes_back_with_its_punctuation(tmp_path, text):
    write_vocabulary(tmp_path, [text, unicodedata.normalize("NFKD", text)], 60)
    tokenizer = PieceTokenizer(tmp_path / "vocab.txt", tmp_path / "spm.model", jieba=True)
    assert tokenizer.decode(tokenizer.encode([text])[0]).replace(" ", "") == text


def test_the_default_backbone_also_gives_chinese_punctuation_back():
    tokenizer = open_checkpoint(sentences.DEFAULT).tokenizer
    texts = ["好的，谢谢你（真的）！", "Well, thanks (really)!"]
    assert list(map(tokenizer.decode, tokenizer.encode(texts))) == texts


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", " \n\n"),
    ],
)
def test_a_vocabulary_saved_again_gives_the_same_ids(tokenizer, knover_release, tmp_path, change):
    (tmp_path / "vocab.txt").write_bytes(change((knover_release / "vocab.txt").read_text(encoding="utf-8")).encode())
    again = PieceTokenizer(tmp_path / "vocab.txt", knover_release / "spm.model", jieba=False)
    assert (again.special, again.encode(["thank you 谢谢"])) == (
        tokenizer.special,
        tokenizer.encode(["thank you 谢谢"]),
    )


@pytest.mark.parametrize(
    ("listing", "message"),
    [("a\t0\n", r"has no \[UNK\]"), ("a\t0\nb\t-1.5\n", "line 2"), ("[UNK]\n[CLS]\n[SEP]\n", "belong together")],
)
def test_another_vocabulary_is_refused(knover_release, tmp_path, listing, message):
    (tmp_path / "vocab.txt").write_text(listing)
    with pytest.raises(UserError, match=message):
        PieceTokenizer(tmp_path / "vocab.txt", knover_release / "spm.model")


@pytest.mark.parametrize("content", [b"", b"<html>404</html>"])
def test_a_damaged_model_is_refused(knover_release, tmp_path, content):
    (tmp_path / "spm.model").write_bytes(content)
    with pytest.raises(UserError, match="not a SentencePiece model"):
        PieceTokenizer(knover_release / "vocab.txt", tmp_path / "spm.model")


def test_berts_vocabulary_also_gives_chinese_back_without_spaces(tiny_bert):
    tokenizer = load_tokenizer(tiny_bert)
    assert tokenizer.decode(tokenizer.encode(["谢谢你"])[0]) == "谢谢你"
