import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from plato2.checkpoints.vision import open_image_network
from plato2.embeddings.descriptors import Descriptor
from plato2.errors import UserError
from plato2.storage.model_folder import Arrays, write_arrays

RECORDED = Path(__file__).parent / "recorded/vision.safetensors"  # by tools/recording/record_vision_outputs.py


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "microsoft/resnet-50"])
def test_a_saved_descriptor_gives_what_transformers_does(name, tmp_path):
    recorded = Arrays(RECORDED)
    Image.fromarray(recorded["colours"].repeat(32, axis=0).repeat(16, axis=1)).save(tmp_path / "picture.png")
    Descriptor(name).save(tmp_path / "saved")
    saved = Descriptor.saved_in(tmp_path / "saved", name)
    assert saved.identity == Descriptor(name).identity
    np.testing.assert_allclose(saved.describe([tmp_path / "picture.png"])[0], recorded[name], atol=1e-4)


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        ({"model_type": "bert"}, "must be a resnet or a dinov2"),
        ({"model_type": "resnet", "depths": [2, 2, 2, 2], "layer_type": "basic"}, "only the standard"),
        ({"model_type": "resnet", "depths": [3, 8, 36, 3], "layer_type": "bottleneck"}, r"is missing \(775 in all"),
        ({"model_type": "dinov2"}, "hidden_act.* is missing"),
    ],
)
def test_another_network_is_refused(tmp_path, config, fault):
    (tmp_path / "config.json").write_text(json.dumps(config))
    write_arrays(tmp_path / "model.safetensors", {"stray": np.zeros(1)})
    with pytest.raises(UserError, match=fault):
        open_image_network(tmp_path)
