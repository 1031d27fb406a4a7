"""Our own model folders as checkpoints: writing converted ones, and starting again from any."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from pydantic import BaseModel, NonNegativeInt, RootModel, model_validator

from plato2.checkpoints.changes import stored_weights
from plato2.checkpoints.checkpoint import Checkpoint
from plato2.config import Strict
from plato2.dialogue.reply_prompts import Prompting
from plato2.errors import UserError
from plato2.models.decoding import Decoding
from plato2.storage.files import read_json
from plato2.storage.model_card import CARD, carry_card
from plato2.storage.model_folder import BASE, MANIFEST, WEIGHTS, model_kind, new_model, read_settings, write_arrays
from plato2.text import load_tokenizer
from plato2.text.architecture import Architecture
from plato2.text.tokenizer import Tokenizer

EVALUATOR = "evaluator"  # the kind, and also the folder inside a responder's that holds one


class BackboneSettings(Strict):
    """Of the kinds `backbone` and `evaluator`."""

    origin: str
    architecture: Architecture
    prompting: Prompting

    @model_validator(mode="after")
    def _lengths_fit(self) -> "BackboneSettings":
        if self.prompting.lengths.context + self.prompting.lengths.response > self.architecture.positions:
            raise ValueError(f"context and response need more than the model's {self.architecture.positions} positions")
        return self


class ResponderSettings(BackboneSettings):
    latents: NonNegativeInt = 0
    decode: Decoding = Decoding()
    meme_head: NonNegativeInt = 0  # the memes among which it picks one to follow its reply


class _AnySettings(BaseModel):
    architecture: Architecture | None = None
    prompting: Prompting | None = None


def open_stored(folder: Path) -> Checkpoint:
    kind = model_kind(folder)
    settings = read_settings(folder, kind, _AnySettings)
    if settings.architecture is None or not (folder / WEIGHTS).exists():
        raise UserError(f"{folder}: this {kind} has no backbone to start from; give a trained or converted text model")
    prompting = settings.prompting or Prompting(style="causal" if settings.architecture.causal else "prefix")
    return Checkpoint(str(folder), settings.architecture, load_tokenizer(folder), stored_weights(folder), prompting)


def write_converted(checkpoint: Checkpoint, out: Path, evaluator: Checkpoint | None = None) -> str:
    """Write a checkpoint as the kind of model that its heads make it, and give that kind."""
    architecture = checkpoint.architecture
    lengths = checkpoint.prompting.lengths.within(architecture.positions)
    prompting = checkpoint.prompting.model_copy(update={"lengths": lengths})
    settings = BackboneSettings(origin=checkpoint.origin, architecture=architecture, prompting=prompting)
    kind = EVALUATOR if checkpoint.has("nsp_head") else "backbone"
    # BERT's head fills gaps and cannot reply, and a causal model's may have no weights of its own.
    if kind == "backbone" and architecture.dialect != "bert" and (architecture.causal or checkpoint.has("lm_head")):
        latents = len(checkpoint.weights["latent.embeddings"]) if checkpoint.has("latent") else 0
        decode = Decoding(beams=1 if latents else 5, max_tokens=min(64, lengths.response))
        kind, settings = "responder", ResponderSettings(**dict(settings), latents=latents, decode=decode)
    with new_model(out, kind, settings) as folder:
        write_contents(folder, checkpoint.tokenizer, checkpoint.weights)
        if evaluator is not None:
            write_converted(evaluator, folder / EVALUATOR)
    return kind


def write_whole(folder: Path, out: Path) -> str:
    """Copy a model that holds only its changes, with its base's weights too, and give its kind."""
    kind = model_kind(folder)
    with new_model(out, kind, RootModel(read_json(folder / MANIFEST)["settings"])) as copy:
        copy_without_weights(folder, copy)
        write_arrays(copy / WEIGHTS, stored_weights(folder))
    carry_card(folder, out)
    return kind


def copy_without_weights(folder: Path, copy: Path) -> None:
    for file in folder.iterdir():
        if file.is_file() and file.name not in (WEIGHTS, BASE, CARD):
            shutil.copyfile(file, copy / file.name)


def write_contents(folder: Path, tokenizer: Tokenizer, weights: Mapping[str, np.ndarray]) -> None:
    tokenizer.save(folder)
    write_arrays(folder / WEIGHTS, weights)
