"""A language model at an OpenAI-compatible address, as a zero-shot or few-shot system for the three tasks."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from plato2.config import Strict
from plato2.dialogue.corpus import Corpus, load_corpus
from plato2.dialogue.mod import Case, Reader, read_task_file, task_of, write_submission
from plato2.dialogue.mod_files import language_of_file
from plato2.dialogue.sources import Mod
from plato2.errors import UserError
from plato2.experiments.llm.endpoint import Endpoint, Reply
from plato2.experiments.llm.prompts import MemeInput, Prompter
from plato2.system.progress import track

log = logging.getLogger(__name__)

_TRIAL = 4  # cases; if the server refuses them all, the fault is in the settings and not in a case


class LlmSettings(Strict):
    model: str
    data: Path | None = None
    shots: int = Field(default=0, ge=0, le=64)
    meme_input: MemeInput = "text"
    seed: int = Field(default=0, ge=0)  # chooses the examples, and the order in which candidates are shown
    parallel: int = Field(default=4, ge=1, le=64)
    request: dict[str, Any] = Field(default_factory=dict)


def predict_with_llm(url: str, task_file: Path, out: Path, settings: LlmSettings) -> dict[str, int]:
    """Writes the submission, and gives how many cases there were, and how many were cached or could not be parsed."""
    if (task := task_of(read_task_file(task_file))) is None:
        raise UserError(f'{task_file}: does not tell its task; give each "answer" a "txt", "img_id" or "emotion_id"')
    corpus = _corpus(task, task_file, settings)
    cases = Reader(corpus.memes, corpus.emotions or None).cases(task_file, task)
    prompter = Prompter(task, corpus, settings.meme_input, settings.shots, settings.seed)
    endpoint = Endpoint(url, settings.model, settings.request)

    def ask(case: Case) -> Reply:
        return endpoint.ask(prompter.messages(case))

    pool = ThreadPoolExecutor(settings.parallel)
    try:
        replies = list(pool.map(ask, cases[:_TRIAL]))
        if all(reply.refusal for reply in replies):
            raise UserError(f"{endpoint.address}: {replies[0].refusal}; check model, meme_input and request")
        replies += track(pool.map(ask, cases[_TRIAL:]), "Asking", max(0, len(cases) - _TRIAL))
    finally:
        pool.shutdown(cancel_futures=True)

    answers = [prompter.read(case, reply.text) for case, reply in zip(cases, replies, strict=True)]
    unparsed = {index: replies[index].refusal or replies[index].text for index, one in enumerate(answers) if not one[1]}
    write_submission(task_file, task, [answer for answer, _ in answers], out, unparsed)
    if unparsed:
        log.warning('%d of %d answers could not be parsed; see "unparsed" in %s', len(unparsed), len(cases), out)
    return {"cases": len(cases), "cached": sum(reply.was_cached for reply in replies), "unparsed": len(unparsed)}


def _corpus(task: int, task_file: Path, settings: LlmSettings) -> Corpus:
    language: Literal["zh", "en"] = "zh" if language_of_file(task_file) == "zh" else "en"
    if task == 1 and not settings.shots:
        return Corpus(language, [], [])
    if not settings.data and not Mod.open(task_file.parent):
        raise UserError(f"{task_file}: its memes, emotions and examples are in its data; add data=FOLDER")
    return load_corpus(settings.data or task_file.parent, task, language)
