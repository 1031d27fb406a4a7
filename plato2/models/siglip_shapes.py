"""The sizes of a SigLIP model, under the names and with the defaults of Hugging Face's `config.json`."""

from typing import Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt


class TowerShape(BaseModel):
    hidden_size: PositiveInt = 768
    intermediate_size: PositiveInt = 3072
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 12
    layer_norm_eps: PositiveFloat = 1e-6
    hidden_act: Literal["gelu_pytorch_tanh"] = "gelu_pytorch_tanh"


class ImageShape(TowerShape):
    image_size: PositiveInt = 224
    patch_size: PositiveInt = 16

    @property
    def grid(self) -> int:
        """Patches along one side. Pixels that do not fill a patch are left out."""
        return self.image_size // self.patch_size


class TextShape(TowerShape):
    vocab_size: PositiveInt = 32000
    max_position_embeddings: PositiveInt = 64
    projection_size: PositiveInt | None = None

    @property
    def dimension(self) -> int:
        return self.projection_size or self.hidden_size


class SiglipShape(BaseModel):
    text_config: TextShape = TextShape()
    vision_config: ImageShape = ImageShape()
