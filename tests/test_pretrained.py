"""Finding and checking weights, against a stand-in for the hub on the loopback interface."""

import hashlib
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants
from recipes import shell

from tdsv.errors import TdsvError, Unscorable
from tdsv.features import FrontEnd, Whisper
from tdsv.pretrained import Weights

CONTENT = b"weights" * 100
DIGEST = hashlib.sha256(CONTENT).hexdigest()
FILE = "model.safetensors"
PINNED = Weights("lab/model", FILE, DIGEST)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.send_response(200 if self.path.startswith("/lab/model/resolve/") else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", f'"{DIGEST}"')
        self.send_header("Content-Length", str(len(self.server.content if self.command == "GET" else CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.requests, server.content = [], CONTENT
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.delenv("TDSV_WEIGHTS", raising=False)
    yield server
    unplug(server)


def unplug(server):
    server.shutdown()
    server.server_close()


def refusal(weights):
    with pytest.raises(TdsvError) as caught:
        weights.path()
    assert not isinstance(caught.value, Unscorable)
    (line,) = str(caught.value).splitlines()
    return line


def folder_with(folder, content):
    folder.mkdir(exist_ok=True)
    (folder / FILE).write_bytes(content)
    return folder


def test_weights_are_downloaded_once(hub):
    assert PINNED.path().read_bytes() == CONTENT
    hub.requests.clear()
    assert PINNED.path().read_bytes() == CONTENT
    assert hub.requests == []


def test_a_revision_is_asked_for(hub):
    assert Weights("lab/model@v2", FILE).path().read_bytes() == CONTENT
    assert hub.requests[0] == f"/lab/model/resolve/v2/{FILE}"


def test_no_network_is_named_with_a_way_round_it(hub, tmp_path, monkeypatch):
    unplug(hub)
    assert "check the network" in refusal(PINNED)
    assert "set TDSV_WEIGHTS to a folder" in refusal(PINNED)
    other, same = folder_with(tmp_path / "other", b"other"), folder_with(tmp_path / "same", CONTENT)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert "`neural` extra" in refusal(PINNED)
    monkeypatch.setenv("TDSV_WEIGHTS", str(other))
    assert refusal(PINNED).startswith(f"{other / FILE}: damaged, or other weights")
    monkeypatch.setenv("TDSV_WEIGHTS", f"{other}:{same}")
    assert PINNED.path() == same / FILE


@pytest.mark.parametrize(
    ("source", "message"),
    [("lab/unknown", "HTTP 404"), ("lab/no such/folder", "neither a folder nor"), ("./absent", "no such file")],
)
def test_an_unknown_source_is_named(source, message):
    assert message in refusal(Weights(source, FILE))


@pytest.mark.parametrize("weights", [PINNED, Weights("lab/model", FILE)])
def test_a_damaged_download_is_refused_until_it_is_deleted(hub, weights):
    hub.content = CONTENT.upper()
    path, _, cause = refusal(weights).partition(": ")
    assert cause.startswith("damaged")
    hub.content = CONTENT
    Path(path).unlink()
    assert weights.path().read_bytes() == CONTENT


def test_a_short_download_is_refused_and_not_kept(hub):
    hub.content = CONTENT[:-1]
    assert "cannot download" in refusal(PINNED)
    hub.content = CONTENT
    assert PINNED.path().read_bytes() == CONTENT


def test_a_whole_download_of_other_weights_is_refused():
    assert f"is {DIGEST}, not {'0' * 64}" in refusal(Weights("lab/model", FILE, "0" * 64))


def test_the_digest_found_at_training_is_saved_and_checked(tmp_path, monkeypatch):
    folder = folder_with(tmp_path / "mine", CONTENT)
    monkeypatch.chdir(tmp_path)
    saved = Whisper(weights="mine").describe()
    assert FrontEnd.restore(saved, {}).pinned == Weights(str(folder), FILE, DIGEST)
    folder_with(folder, CONTENT + b"!")
    assert "other weights" in refusal(FrontEnd.restore(saved, {}).pinned)


def test_a_saved_method_loads_and_saves_with_no_request_and_no_extra(hub, tmp_path):
    saved = Whisper(weights="lab/model", sha256=DIGEST).describe()
    assert FrontEnd.restore(saved, {}).describe() == saved
    assert hub.requests == []
    code = "import sys, tdsv.system; print(*sys.modules)"
    imported = shell(tmp_path, sys.executable, "-c", code).stdout.split()
    assert not {"huggingface_hub", "onnxruntime", "kaldi_native_fbank"} & set(imported)
