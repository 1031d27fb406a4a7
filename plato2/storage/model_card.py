"""A model folder's README.md, in the form that Hugging Face shows as a model card."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from plato2.storage.files import read_json, read_text, write_text

CARD = "README.md"
_KINDS = {  # what each does, and the class that loads it
    "responder": ("Writes the next turn of a conversation.", "Responder"),
    "ranker": ("Ranks memes for the last turn of a conversation.", "MemeRanker"),
    "emotion": ("Names the emotion of a conversation's last turn.", "EmotionClassifier"),
    "recognizer": ("Tells memes from other images.", "Recognizer"),
    "evaluator": ("Judges whether a reply follows from a conversation.", None),
    "backbone": ("A pretrained network to train from: give this folder as `backbone=`.", None),
}
_LIMITS = (
    "It has the habits and biases of its training data and of the model that it started from, whose licences apply. "
    "Its scores hold for data like that on which they were measured."
)


def write_card(folder: Path, sections: Mapping[str, str] | None = None) -> None:
    """From the folder's own files. `sections` are Markdown by heading, for what only the run knows."""
    manifest = read_json(folder / "model.json")
    kind, settings = manifest["kind"], manifest["settings"]
    purpose, loader = _KINDS.get(kind, ("A model for a plato2 library.", None))
    header: dict[str, Any] = {"library_name": "plato2", "tags": [kind]}
    facts = []
    if shape := settings.get("architecture"):
        facts.append(f"Network: {shape['dialect']}, {shape['layers']} layers, hidden size {shape['hidden']}.")
    if exported := any(folder.glob("*.onnx")):
        facts.append("It runs on ONNX Runtime, without Paddle.")
    if (folder / "base.json").exists():
        base = read_json(folder / "base.json")
        header |= {"base_model": base["hub"]} if base["hub"] else {}
        facts.append(
            f"It holds only its changes to `{base['hub'] or Path(base['folders'][0]).name}`, which loading reads too. "
            "`plato2 convert THIS OTHER` makes a copy that needs nothing else."
        )
    recipe = ""
    if (folder / "recipe.json").exists() and not (
        exported and read_json(folder / "recipe.json")["parts"] == ["Network"]
    ):
        facts.append("It needs its author's code. Read `recipe.py` first, as naming it runs it.")
        recipe = ', recipe="FOLDER/recipe.py"'
    parts = [f"---\n{yaml.safe_dump(header)}---", f"# A plato2 {kind}", purpose, "\n".join(f"- {one}" for one in facts)]
    if loader:
        parts.append(f'```python\nfrom plato2 import {loader}\n\nmodel = {loader}.load("FOLDER"{recipe})\n```')
    parts += [f"## {heading}\n\n{text}" for heading, text in {**(sections or {}), "Limits": _LIMITS}.items()]
    write_text(folder / CARD, "\n\n".join(filter(None, parts)) + "\n")


def carry_card(original: Path, copy: Path) -> None:
    """Give a converted or exported copy what its original's card says of the training."""
    if (original / CARD).exists():
        sections = (section.partition("\n") for section in read_text(original / CARD).split("\n## ")[1:])
        write_card(copy, {heading: text.strip() for heading, _, text in sections})


def table(heading: str, rows: Mapping[str, Any]) -> str:
    """Two columns. A row's name comes from a user's data, so nothing in it may end its cell."""

    def cell(value: Any) -> str:
        text = f"{value:.4g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
        return "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split()) + "`"

    return "\n".join(
        [f"| {heading} | |", "|---|---|", *(f"| {cell(key)} | {cell(one)} |" for key, one in rows.items())]
    )
