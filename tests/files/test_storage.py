"""Files behind a URI: from a web server on loopback, and with the back end missing."""

import gzip
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from siftline import Classifier, InputError
from siftline.files.storage import HEAD_BYTES, open_source


class Handler(BaseHTTPRequestHandler):
    """Like most simple servers, it ignores Range. The first step of the path picks another habit."""

    def do_GET(self):
        habit, name = self.path.partition("?")[0].split("/", 2)[1:]
        file = self.server.folder / name
        if habit.isdigit() or not file.is_file():
            return self.send_error(int(habit) if habit.isdigit() else 404)
        body = gzip.compress(file.read_bytes(), 1) if habit == "compressed" else file.read_bytes()
        self.send_response(200)
        if habit == "compressed":
            self.send_header("Content-Encoding", "gzip")
        if habit != "unsized":
            self.send_header("Content-Length", str(len(body) + (habit == "cut")))
        self.end_headers()
        self.wfile.write(body)
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def web(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder = tmp_path
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("habit", ["plain", "unsized", "compressed"])
def test_a_large_file_is_read_whole_from_any_kind_of_web_server(web, tmp_path, habit):
    content = b"a line of text\n" * (HEAD_BYTES // 10)
    (tmp_path / "lines.txt").write_bytes(content)
    with open_source(f"{web}/{habit}/lines.txt?signature=abc") as source:
        assert (source.suffix, source.size, len(source.head)) == (".txt", len(content), HEAD_BYTES)
        assert source.stream.read() == content


def test_a_dictionary_and_a_saved_model_open_from_the_web(web, tmp_path):
    (tmp_path / "terms").write_text('{"money": ["refund"]}')
    built = Classifier.build(f"{web}/plain/terms")
    built.to_disk(tmp_path / "model")
    [prediction] = Classifier.from_disk(f"{web}/plain/model").classify(["a refund"])
    assert prediction.label == "money"


@pytest.mark.parametrize(
    ("habit", "cause"), [("404", "no such file"), ("403", "403"), ("503", "503"), ("cut", "not completed")]
)
def test_a_failed_download_names_its_cause_and_no_secret(web, tmp_path, habit, cause):
    (tmp_path / "terms.json").write_text("{}")
    with pytest.raises(InputError, match=rf"terms\.json: .*{cause}") as refusal:
        Classifier.build(f"{web}/{habit}/terms.json?note=a b&signature=hunter2")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("scheme", "cure"),
    [
        ("https", "pip install 'siftline[http]'"),
        ("s3", "pip install 'siftline[s3]'"),
        ("gs", "install gcsfs"),
    ],
)
def test_a_missing_back_end_is_named_with_its_cure(scheme, cure):
    program = "import sys; sys.modules.update(aiohttp=None, s3fs=None, gcsfs=None); import siftline.__main__"
    arguments = ["check", "--config", f"{scheme}://127.0.0.1/siftline.toml"]
    ran = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert cure in ran.stderr
