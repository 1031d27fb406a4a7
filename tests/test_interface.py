"""The interface that the manual shows, a line for each promise. A released line of stored/interface.txt stays true."""

import asyncio
import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

import typer.main

import plato2.cli
import plato2.library
from plato2.chat import Response, SuggestOptions
from plato2.config import setting_keys
from plato2.emotion import Emotion
from plato2.library.indexing.run import IndexJob
from plato2.ranker import Ranked
from plato2.recognizer import Recognition
from plato2.serve.app import create_app
from plato2.serve.mcp import create_server

ROOT = Path(__file__).parents[1]
PINNED = ROOT / "tests/stored/interface.txt"
RESULTS = [Emotion, Ranked, Recognition, Response]
PLUMBING = {"create", "identity", "sure_non_meme", "candidates", "describe"}  # what our own modules call
FOR_DEVELOPERS = ("architecture", "development")
NOTATION = {
    "__init__",
    "keyword",
    "keywords",
    "argument",
    "required",
    "body",
    "tool",
    "input",
    "output",
}  # of the lines


def parameters(name, function):
    yield name
    taken = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for place, one in enumerate(taken):
        where = {one.KEYWORD_ONLY: "keyword", one.VAR_KEYWORD: "keywords"}.get(one.kind, place)
        yield f"{name}({where}: {one.name}{'' if one.default is one.empty else '=…'})"


def python():
    exported = {
        getattr(module, name): module.__name__ for module in (plato2.library, plato2) for name in module.__all__
    }
    for kind in [*exported, *RESULTS]:
        name = kind.__name__
        if kind in exported:
            yield f"{exported[kind]}.{name}"
        if dataclasses.is_dataclass(kind):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
        yield from (f"{name}.{field}" for field in getattr(kind, "_fields", ()))
        if name in ("Chat", "Filter", "Meme", "Turn", "VisionModel"):  # the others come from `load` or as results
            yield from parameters(f"{name}.__init__", kind)
        for member, value in vars(kind).items():
            if member.startswith("_") or member in PLUMBING:
                continue
            if isinstance(value, property):
                yield f"{name}.{member}"
            elif inspect.isfunction(value) or isinstance(value, classmethod):
                yield from parameters(f"{name}.{member}", getattr(kind, member))
    yield from (f"Chat.respond(keyword: {name}=…)" for name in SuggestOptions.__annotations__)
    yield from (
        f"Library.index(keyword: {name}=…)" for name in inspect.signature(IndexJob).parameters.keys() - {"folder"}
    )


def commands():
    for name, command in typer.main.get_command(plato2.cli.build()).commands.items():
        yield f"plato2 {name}"
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        for one in command.params:
            spellings = [f"argument {arguments.index(one)}"] if one in arguments else one.opts + one.secondary_opts
            yield from (f"plato2 {name} {spelling}{' (required)' * one.required}" for spelling in spellings)
        action = get_type_hints(inspect.unwrap(command.callback)).get("action")
        yield from (f"plato2 {name} {choice}" for choice in get_args(action))


def settings():
    for task in ("task1", "task2", "task3", "recognition", "search"):
        yield from (f"{task}: {key}" for key in setting_keys(import_module(f"plato2.tasks.{task}").Settings))


def fields(name, schema, definitions):
    """A JSON schema's fields, through its references, lists and alternatives."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for inner in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from fields(name, inner, definitions)
    for field, inner in schema.get("properties", {}).items():
        yield f"{name}.{field}{' (required)' * (field in schema.get('required', ()))}"
        yield from fields(f"{name}.{field}", inner, definitions)


def routes(library):
    described = create_app(plato2.Chat(library)).openapi()
    for path, methods in described["paths"].items():
        for method, route in methods.items():
            yield (name := f"{method.upper()} {path}")
            yield from (f"{name} {one['name']}{' (required)' * one['required']}" for one in route.get("parameters", ()))
            bodies = {status: body for status, body in route["responses"].items() if status.startswith("2")}
            for part, body in {"body": route.get("requestBody", {}), **bodies}.items():
                for content in body.get("content", {}).values():
                    yield from fields(f"{name} {part}", content["schema"], described["components"]["schemas"])


def tools():
    for tool in asyncio.run(create_server(lambda: None).list_tools()):
        for part, schema in {"input": tool.input_schema, "output": tool.output_schema or {}}.items():
            yield from fields(f"tool {tool.name} {part}", schema, schema.get("$defs"))


def names_in(text):
    return set(re.findall(r"--?[a-z][\w-]*|[A-Za-z_]\w*", text))


def shown_names():
    """Those in the code spans, code blocks and example programs of the pages for users."""
    pages = [ROOT / "README.md", *(page for page in ROOT.glob("docs/*.md") if page.stem not in FOR_DEVELOPERS)]
    code = [part for page in pages for part in re.findall(r"```.*?```|`[^`]+`", page.read_text("utf-8"), re.DOTALL)]
    return names_in(" ".join(code + [example.read_text("utf-8") for example in ROOT.glob("docs/examples/*.py")]))


def test_the_interface_keeps_its_promises_and_grows_only_on_purpose(small_library):
    current = {*python(), *commands(), *settings(), *routes(small_library), *tools()}
    known = shown_names() | NOTATION | {kind.__name__ for kind in RESULTS} | set(plato2.library.__all__)
    shown = {line for line in current if names_in(line) <= known}
    pinned = set(PINNED.read_text(encoding="utf-8").splitlines())
    assert not pinned - current, "programs rely on these"
    assert not shown - pinned, f"add these lines to {PINNED.name}:\n" + "\n".join(sorted(shown - pinned))
