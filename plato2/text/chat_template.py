"""The Jinja template with which an instruction-tuned model lays out a conversation."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from pydantic import BaseModel

from plato2.config import Strict, parse
from plato2.errors import UserError
from plato2.storage.files import read_json, read_text

if TYPE_CHECKING:
    from jinja2 import Template

CONFIG, TEMPLATE = "tokenizer_config.json", "chat_template.jinja"


class ChatTemplate(Strict):
    source: str
    bos_token: str
    eos_token: str  # ends a reply

    def render(self, messages: Sequence[Mapping[str, str]], open_reply: bool = True) -> str:
        """The text of `messages`, each a `role` and its `content`, and with `open_reply` the start of the next."""
        from jinja2 import TemplateError

        tokens = {"bos_token": self.bos_token, "eos_token": self.eos_token}
        try:  # Qwen3 would reason at length before it replies, unless told not to
            return _compiled(self.source).render(
                messages=messages, add_generation_prompt=open_reply, enable_thinking=False, **tokens
            )
        except TemplateError as error:
            raise UserError(f"the backbone's chat template failed ({error}); train with chat_template=false") from None


@lru_cache(8)
def _compiled(source: str) -> "Template":
    """With the options that `transformers` gives it, and like there in a sandbox: the template is a stranger's."""
    from jinja2 import TemplateError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def raise_exception(message: str) -> NoReturn:
        raise TemplateError(message)

    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    return sandbox.from_string(source, {"raise_exception": raise_exception})


class _AddedToken(BaseModel):
    content: str


class _NamedTemplate(BaseModel):
    name: str
    template: str


class _TokenizerConfig(BaseModel):
    chat_template: str | list[_NamedTemplate] | None = None
    bos_token: str | _AddedToken | None = None
    eos_token: str | _AddedToken | None = None


def read_chat_template(folder: Path) -> ChatTemplate | None:
    """The template in a Hugging Face folder, if the model was tuned with it.

    Qwen's base models carry one too. They are told by their end token, which is not the one that ends a reply.
    """
    if not (folder / CONFIG).exists():
        return None
    config = parse(_TokenizerConfig, read_json(folder / CONFIG), folder / CONFIG)
    source = read_text(folder / TEMPLATE) if (folder / TEMPLATE).exists() else config.chat_template
    if isinstance(source, list):
        source = next((one.template for one in source if one.name == "default"), None)
    bos, eos = (one.content if isinstance(one, _AddedToken) else one for one in (config.bos_token, config.eos_token))
    if not (source and eos):
        return None
    template = ChatTemplate(source=source, bos_token=bos or "", eos_token=eos)
    exchange = template.render([{"role": "user", "content": "?"}, {"role": "assistant", "content": "REPLY"}], False)
    return template if exchange.partition("REPLY")[2].lstrip().startswith(eos) else None
