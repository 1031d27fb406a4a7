from dataclasses import dataclass, field


@dataclass(frozen=True)
class Meme:
    """A meme as the dialogue models know it: by its title, the text that OCR reads in it, and what people say of it."""

    id: str
    title: str = ""
    text: str = ""
    image: str | None = None  # its file, if it has one
    description: str = ""
    tags: tuple[str, ...] = ()
    digest: str = field(default="", kw_only=True, compare=False, repr=False)  # the file's SHA-256, where known
