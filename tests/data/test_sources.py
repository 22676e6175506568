import hashlib
import http.server
import threading

import pytest

from tests.tiny import corpus_of
from uvmt_jax import UserError

CONTENT = b"Hello.\tHola.\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(CONTENT[:5] if self.path == "/cut" else CONTENT)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("UVMT_DATA", str(tmp_path))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_corpus_is_downloaded_once(server, tmp_path):
    for _ in range(2):
        corpus = corpus_of("a.tsv", url=(f"{server.url}/a",), sha256=(SHA256,))
    assert corpus.path == (str(tmp_path / "a.tsv"),)
    assert (tmp_path / "a.tsv").read_bytes() == CONTENT
    assert server.requests == ["/a"]


@pytest.mark.parametrize(
    ("path", "sha256", "message"),
    [("/a", ("0" * 64,), "has sha256"), ("/cut", (), "closed early"), ("/missing", (), "404")],
)
def test_a_bad_download_leaves_no_file(server, tmp_path, path, sha256, message):
    with pytest.raises(UserError, match=message):
        corpus_of("a.tsv", url=(server.url + path,), sha256=sha256)
    assert not list(tmp_path.iterdir())


def test_a_missing_file_says_where_it_was_sought(tmp_path, monkeypatch):
    monkeypatch.setenv("UVMT_DATA", str(tmp_path))
    with pytest.raises(UserError, match=f"a.tsv: no such file.*{tmp_path.name}"):
        corpus_of("a.tsv")
