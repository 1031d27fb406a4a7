import asyncio
import base64
import io

from mcp import Client, StdioServerParameters
from PIL import Image

from plato2 import Chat, UserError
from plato2.serve.mcp import create_server
from tests.fixtures.library import draw


def test_the_sdks_client_searches_suggests_and_gets_an_image_over_stdio(plato2_command, sticker_folder):
    (program, *arguments), environment = plato2_command("mcp", sticker_folder)
    dog = sticker_folder / "animals" / "sleepy dog.png"

    async def talk():
        async with Client(
            StdioServerParameters(command=program, args=arguments, env=environment), mode="legacy"
        ) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == [
                "search",
                "suggest",
                "get_image",
                "feedback",
                "list_collections",
                "list_tags",
            ]
            [found] = (await client.call_tool("search", {"query": "puppy", "k": 1})).structured_content["results"]
            assert (found["title"], found["image"]) == ("sleepy dog", str(dog))

            asked = {"messages": [{"role": "assistant", "content": "good night"}]}
            first = (await client.call_tool("suggest", asked)).structured_content
            again = (await client.call_tool("suggest", asked | {"exclude": [found["id"]]})).structured_content
            assert (first["send"], first["results"][0]["id"]) == (True, found["id"])
            assert found["id"] not in [meme["id"] for meme in again["results"]]

            [image] = (await client.call_tool("get_image", {"id": found["id"]})).content
            assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", dog.read_bytes())
            for name, wrong, words in [
                ("get_image", {"id": str(dog)}, "no image with the id"),
                ("search", {"query": "a", "k": 0}, "k"),
            ]:
                result = await client.call_tool(name, wrong)
                assert (result.is_error, words in result.content[0].text) == (True, True)

    asyncio.run(talk())


def test_models_load_after_the_handshake_and_once_but_again_after_a_failure(small_library):
    loads = []

    def load():
        loads.append(1)
        if len(loads) == 1:
            raise UserError("check the network")
        return Chat(small_library)

    async def talk():
        async with Client(create_server(load)) as client:
            await client.list_tools()
            assert not loads
            assert "check the network" in (await client.call_tool("search", {"query": "cat"})).content[0].text
            results = await asyncio.gather(*(client.call_tool("search", {"query": "cat"}) for _ in range(3)))
            assert ([result.is_error for result in results], len(loads)) == ([False] * 3, 2)

    asyncio.run(talk())


def test_an_image_that_an_assistant_would_refuse_comes_as_a_small_jpeg(small_library):
    large = small_library.add(draw("large", size=(2048, 512), format="TIFF"))

    async def talk():
        async with Client(create_server(lambda: Chat(small_library))) as client:
            return (await client.call_tool("get_image", {"id": large.id})).content[0]

    image = asyncio.run(talk())
    assert (image.mime_type, Image.open(io.BytesIO(base64.b64decode(image.data))).size) == ("image/jpeg", (1024, 256))


def test_feedback_stays_in_its_chat_and_a_misspelt_argument_is_refused(small_library, sticker_ids):
    rated = {"intent": "a warm hug", "meme": sticker_ids["DSC01234"]}

    async def talk():
        async with Client(create_server(lambda: Chat(small_library))) as client:
            assert "did you mean chat?" in (await client.call_tool("feedback", rated | {"chat_id": 1})).content[0].text
            assert not (await client.call_tool("feedback", rated | {"chat": 1})).is_error
            answers = [await client.call_tool("suggest", {"intent": "a warm hug", "chat": chat}) for chat in "12"]
            return [answer.structured_content["results"][0] for answer in answers]

    taught, other = asyncio.run(talk())
    assert (taught["id"], taught["content_rating"], "feedback" in other["signals"]) == (rated["meme"], "clean", False)
