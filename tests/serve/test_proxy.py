"""The server under /memes/, behind a small proxy on loopback that names it by its own address in Host."""

import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.fixtures.library import draw

TOKEN = "correct-horse"


@pytest.fixture
def proxied(serve):
    """Gives a client of the proxy."""

    def start(strips, header=False, **options):
        server = serve(**options)

        class Proxy(BaseHTTPRequestHandler):
            def forward(self):
                if not self.path.startswith("/memes"):
                    self.send_error(404)
                    return
                headers = {name: value for name, value in self.headers.items() if name != "Host"}
                answer = server.request(
                    self.command,
                    self.path.removeprefix("/memes") if strips else self.path,
                    headers=headers | ({"X-Forwarded-Prefix": "/memes/"} if header else {}),
                    content=self.rfile.read(int(self.headers.get("Content-Length", 0))),
                )
                self.send_response_only(answer.status_code)
                for name, value in answer.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.content)

            do_GET = do_POST = forward

        proxy = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Proxy))
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(proxy.shutdown)
        url = f"http://127.0.0.1:{proxy.server_port}/memes/"
        return stack.enter_context(httpx.Client(base_url=url, follow_redirects=True, trust_env=False, verify=False))

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    ("setup", "prefix"),
    [
        ({"strips": True, "header": True}, "/memes"),
        ({"strips": True, "root_path": "memes/"}, "/memes"),
        ({"strips": False, "root_path": "/memes"}, "/memes"),
        ({"strips": False}, "/memes"),
        ({"strips": True}, ""),  # it cannot know, and the client appends `url` to the address that it calls
    ],
)
def test_urls_redirects_the_page_and_the_sign_in_work_under_a_sub_path(proxied, sticker_ids, setup, prefix):
    client = proxied(**setup, token=TOKEN)
    refused = client.get("", headers={"Accept": "text/html"})
    assert (refused.status_code, refused.headers["content-type"]) == (401, "text/html; charset=utf-8")
    assert refused.headers["www-authenticate"].startswith("Basic")
    assert client.get("health").is_success
    client.auth = ("anyone", TOKEN)

    assert [client.get(path).status_code for path in ("", "page/main.js", "openapi.json")] == [200] * 3
    assert "url: 'openapi.json'" in client.get("docs").text
    redirected = client.get("v1/search/?q=good night&k=1")
    assert str(redirected.url).startswith(f"{client.base_url}v1/search?")
    [found] = redirected.json()["results"]
    assert found["url"] == f"{prefix}/media/{sticker_ids['sleepy dog']}"
    image = client.get(client.base_url.join(found["url"]) if prefix else found["url"])
    assert image.headers["content-type"] == "image/png"

    origin = {"Origin": str(client.base_url).removesuffix("/memes/")}
    assert client.post("v1/memes", files={"file": draw(0)}, headers=origin).status_code == 403
    added = client.post("v1/memes", files={"file": draw(0)}, headers=origin | {"X-Requested-With": "plato2"})
    assert added.json()["url"].startswith(f"{prefix}/media/")


def test_the_page_gets_its_final_slash(proxied):
    client = proxied(strips=False, root_path="/memes")
    assert client.get(str(client.base_url).rstrip("/") + "?q=cat").url == client.base_url.copy_with(query=b"q=cat")


def test_a_malformed_prefix_never_makes_a_url_leave_the_server(serve, small_library, cli):
    client = serve()
    for prefix in ("https://memes.example/a", "/a//b", "/..", "/\\a"):
        [meme] = client.get("/v1/memes?k=1", headers={"X-Forwarded-Prefix": prefix}).json()["results"]
        assert meme["url"] == f"/media/{meme['id']}"
    assert "give only the path" in cli("serve", small_library.path, "--root-path", "https://memes.example/a").err
