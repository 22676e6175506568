"""Cloud Storage on loopback: gcp-storage-emulator, with the preconditions that it lacks."""

import contextlib
import functools
import http.server
import io
import re
import threading
import urllib.parse

from gcp_storage_emulator.exceptions import NotFound
from gcp_storage_emulator.handlers.buckets import create_bucket
from gcp_storage_emulator.server import RequestHandler
from gcp_storage_emulator.storage import Storage

BUCKET = "bucket"


class Handler(RequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.rfile = io.BytesIO(body)
        name = re.search(rb'"name": "([^"]*)"', body)
        if self.allows(name[1].decode() if name else ""):
            super().do_POST()

    def do_DELETE(self):
        if self.allows(urllib.parse.unquote(self.path.partition("/o/")[2].partition("?")[0])):
            super().do_DELETE()

    def allows(self, name):
        wanted = re.search(r"ifGenerationMatch=(\d+)", self.path)
        generation = "0"
        with contextlib.suppress(NotFound):
            generation = self.storage.get_file_obj(BUCKET, name)["generation"]
        status = 412 if wanted and wanted[1] != generation else self.server.refuses(name)
        if status:
            self.send_error(status)
        return not status


@contextlib.contextmanager
def emulator():
    """The server. Its `refuses(name)` may give a status for a write to fail with."""
    storage = Storage(use_memory_fs=True)
    create_bucket(BUCKET, storage)
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, storage)) as server:
        server.refuses = lambda name: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
