import json

import pytest

from plato2.dialogue.sources import open_source


@pytest.mark.parametrize(
    "tool",
    [
        {"role": "tool", "content": {"any": ["shape"]}},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": "42"}]}]},
        {"type": "function_call_output", "output": "42"},
    ],
)
def test_tool_messages_are_passed_over_and_text_parts_are_read(tool, tmp_path):
    asked = {"role": "user", "content": [{"type": "input_text", "text": "hi"}, {"type": "input_image"}]}
    answer = {"role": "assistant", "content": [{"type": "output_text", "text": "hello"}, {"type": "tool_use"}]}
    (log := tmp_path / "log.jsonl").write_text(json.dumps([asked, tool, answer]))
    assert [[turn.text for turn in turns] for turns in open_source(log).conversations()] == [["hi", "hello"]]
