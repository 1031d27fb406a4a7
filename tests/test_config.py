import pytest

from plato2 import UserError
from plato2.config import Strict, override, parse
from plato2.storage.yaml_files import read_yaml
from plato2.training.settings import Training


class Settings(Strict):
    backbone: str
    seed: int = 0
    train: Training = Training()


def load(tmp_path, text, *overrides):
    (tmp_path / "conf.yaml").write_bytes(text.encode())
    return parse(Settings, override(read_yaml(tmp_path / "conf.yaml"), overrides), "conf.yaml")


def test_a_file_from_windows_with_a_bare_exponent_is_read(tmp_path):
    settings = load(tmp_path, "\ufeffbackbone: x\r\n\r\ntrain:\r\n  learning_rate: 2e-5\r\n")
    assert settings.train.learning_rate == 0.00002


def test_overrides_keep_their_neighbours_and_text_stays_text(tmp_path):
    settings = load(tmp_path, "train: {epochs: 3}", "train.clip=null", "train.sharding=true", "backbone=007 a=b: #c")
    assert (settings.train.epochs, settings.train.clip, settings.train.sharding) == (3, None, True)
    assert settings.backbone == "007 a=b: #c"


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        ("backbone: x", ["train.epoch=2"], r"unknown setting train.epoch; did you mean train.epochs\?"),
        ("backbone: x", ["epochs=2"], r"did you mean train.epochs\?"),
        ("backbone: x", ["train.seed=2"], r"did you mean seed\?"),
        ("bakbone: x", [], r"did you mean backbone\?"),
        ("seed: 1", [], "backbone is required"),
        ("backbone: x", ["train.batch_size=0"], "train.batch_size=0: input should be greater than 0"),
        ("backbone: x", ["train.learning_rate=nan"], "train.learning_rate=nan"),
        ("backbone: x", ["epochs"], "write key=value"),
        ("backbone: x", ["backbone.name=y"], "not a section"),
        ("backbone: x\nseed: 1\nseed: 2", [], "line 3.*seed is set twice"),
        ("backbone: x\n\tseed: 1", [], "line 2: not valid YAML"),
        ("backbone: !!python/name:os.getcwd", [], "not valid YAML"),
        ("", [], "key: value"),
    ],
)
def test_a_mistake_is_named_with_its_cure(tmp_path, text, overrides, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, text, *overrides)
