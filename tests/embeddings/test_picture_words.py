import numpy as np

from plato2.embeddings import sentences
from plato2.embeddings.picture_words import picture_words


def test_words_that_it_was_not_taught_land_where_siglip_puts_their_english(real_sight):
    pairs = {"小青蛙": "a frog", "大白兔": "a rabbit", "一辆卡车": "a truck", "哭鼻子": "someone crying"}
    mapped = picture_words()(list(pairs), sentences.TextEncoder.load().encode(list(pairs)))
    english = real_sight.embed_texts([f"a picture of {words}" for words in pairs.values()])
    assert np.argmax(mapped @ english.T, axis=1).tolist() == [0, 1, 2, 3]
    assert picture_words().suits(sentences.DEFAULT, real_sight.identity)
    assert not picture_words().suits("another encoder", real_sight.identity)
    assert not picture_words().suits(sentences.DEFAULT, "siglip-1-0123456789abcdef")
