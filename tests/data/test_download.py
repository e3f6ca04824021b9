"""Test downloads against a loopback server that injects faults."""

import errno
import gzip
import hashlib
import io
import json
import os
import random
import shutil
import socket
import ssl
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cnnrepro.data import transfer
from cnnrepro.data.download import read_source_files
from cnnrepro.data.download_sources import DownloadSource
from cnnrepro.errors import StudyError

FILES = {"set/a.bin": random.Random(0).randbytes(50_000), "set/b.bin": random.Random(1).randbytes(50_000)}
CHECKSUMS = {name: hashlib.md5(content).hexdigest() for name, content in FILES.items()}
CLIENT_SCRIPT = """
import json, pathlib, sys
from cnnrepro.data import download, download_sources, transfer
from cnnrepro.errors import StudyError
urls, checksums, directory, transfer.READ_TIMEOUT_SECONDS = json.loads(sys.argv[1])
transfer.MAX_BYTES = 10**6
print("started", flush=True)
try:
    source = download_sources.DownloadSource(tuple(urls), "md5", checksums)
    list(download.read_source_files(source, pathlib.Path(directory)))
except StudyError as error:
    sys.exit(f"error: {error}")
"""


def make_tar_archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    """Serves `server.body`, with the failure that `server.fault` names."""

    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        server.request_received.set()
        if server.fault == "no response":
            server.release.wait()
            return
        offset = int(self.headers.get("Range", "").removeprefix("bytes=").removesuffix("-") or 0)
        server.offsets.append(offset)
        body, status = server.body, 200
        if server.fault == "forbidden" or self.path.startswith("/forbidden"):
            body, status = b"", 403
        elif offset and server.supports_range:
            body, status = body[offset:], 206 if offset < len(body) else 416
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: server.prefix_size])
        if server.fault == "stalled":
            server.release.wait()
        if server.fault != "truncated":
            self.wfile.write(body[server.prefix_size :])


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/set.tar.gz"
        self.body, self.fault, self.requests = make_tar_archive(FILES), None, []
        self.supports_range, self.offsets, self.prefix_size = False, [], 1000  # bytes sent before a fault
        self.request_received, self.release = threading.Event(), threading.Event()

    def handle_error(self, request, client_address):
        """Ignore connection errors, because the tests disconnect clients deliberately."""


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.release.set()
        server.shutdown()


@pytest.fixture
def data_directory(tmp_path):
    return tmp_path / "my 数据"


def start_download(data_directory, *urls, timeout=60):
    """Start a subprocess that fetches `FILES` from `urls`, with a read timeout of `timeout` seconds."""
    command = [sys.executable, "-c", CLIENT_SCRIPT, json.dumps([urls, CHECKSUMS, str(data_directory), timeout])]
    environment = {**os.environ, "no_proxy": "127.0.0.1"}
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment)


def wait_for_exit(process):
    """Return the exit status and stderr of `process`, which must contain no traceback."""
    _, log = process.communicate(timeout=60)
    assert "Traceback" not in log
    return process.returncode, log


def read_files(data_directory):
    """Return the content of each non-hidden file under `data_directory`, by relative path."""
    return {
        str(path.relative_to(data_directory)): path.read_bytes()
        for path in data_directory.rglob("[!.]*")
        if path.is_file()
    }


def test_download_shows_progress_and_is_not_repeated(server, data_directory):
    status, log = wait_for_exit(start_download(data_directory, server.url))
    assert (status, read_files(data_directory)) == (0, FILES)
    assert "100%" in log
    assert len(log.splitlines()) == 1
    assert wait_for_exit(start_download(data_directory, server.url)) == (0, "")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("fault", "body", "cause"),
    [
        ("truncated", make_tar_archive(FILES), "truncated after 1,000"),
        ("forbidden", b"", "403"),
        ("no response", b"", "timed out"),
        ("stalled", make_tar_archive(FILES), "timed out"),
        (None, make_tar_archive({"set/a.bin": b"other", "set/b.bin": b"other"}), "a.bin has the wrong checksum"),
        (None, make_tar_archive({"set/c.bin": b"other"}), "does not contain it"),
        (None, b"<html>Sign in to this network</html>", "set.tar.gz"),
        (None, bytes(2 * 10**6), "larger than"),
    ],
    ids=["truncated", "forbidden", "no response", "stalled", "wrong checksum", "incomplete", "web page", "too large"],
)
def test_failed_download_reports_cause_and_writes_no_file(server, data_directory, fault, body, cause):
    server.fault, server.body = fault, body
    status, log = wait_for_exit(start_download(data_directory, server.url, timeout=0.3 if cause == "timed out" else 60))
    assert (status, read_files(data_directory)) == (1, {})
    for expected_text in (cause, str(data_directory / "set/a.bin"), f"{server.url} manually into {data_directory}"):
        assert expected_text in log


def test_refused_connection_suggests_manual_download(data_directory):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        status, log = wait_for_exit(
            start_download(
                data_directory, f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}/set.tar.gz", timeout=5
            )
        )
    assert (status, read_files(data_directory)) == (1, {})
    assert "manually" in log


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_untrusted_certificate_is_rejected(data_directory, tmp_path):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key -out certificate"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    with Server() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        status, log = wait_for_exit(start_download(data_directory, server.url.replace("http", "https")))
    assert (status, server.requests) == (1, [])
    assert "CERTIFICATE_VERIFY_FAILED" in log


def test_concurrent_processes_download_once(server, data_directory):
    server.fault = "stalled"
    first = start_download(data_directory, server.url)
    assert server.request_received.wait(60)
    server.request_received.clear()
    second = start_download(data_directory, server.url)
    assert second.stdout.readline() == "started\n"
    assert not server.request_received.wait(0.3)
    server.release.set()
    assert [wait_for_exit(first)[0], wait_for_exit(second)[0]] == [0, 0]
    assert (len(server.requests), read_files(data_directory)) == (1, FILES)


def test_killed_download_leaves_no_file_or_stale_lock(server, data_directory):
    server.fault = "stalled"
    process = start_download(data_directory, server.url)
    assert server.request_received.wait(60)
    process.kill()
    process.communicate()
    assert read_files(data_directory) == {}
    server.fault = None
    assert (wait_for_exit(start_download(data_directory, server.url))[0], read_files(data_directory)) == (0, FILES)


def test_local_archive_is_used_without_request(server, data_directory):
    data_directory.mkdir()
    (data_directory / "set.tar.gz").write_bytes(server.body)
    assert wait_for_exit(start_download(data_directory, server.url))[0] == 0
    assert (server.requests, read_files(data_directory)) == ([], {**FILES, "set.tar.gz": server.body})


def test_extraction_writes_only_manifest_files(server, data_directory, tmp_path):
    server.body = make_tar_archive({"../outside.txt": b"x", "set/readme.html": b"x", **FILES})
    assert wait_for_exit(start_download(data_directory, server.url))[0] == 0
    assert read_files(data_directory) == FILES
    assert list(tmp_path.iterdir()) == [data_directory]


def test_gzip_source_fetches_only_missing_file(server, data_directory):
    (data_directory / "set").mkdir(parents=True)
    (data_directory / "set/a.bin").write_bytes(FILES["set/a.bin"])
    server.body = gzip.compress(FILES["set/b.bin"])
    assert (
        wait_for_exit(
            start_download(data_directory, *(server.url.replace("set.tar", name) for name in ("a.bin", "b.bin")))
        )[0]
        == 0
    )
    assert (server.requests, read_files(data_directory)) == (["/b.bin.gz"], FILES)


def fetch_files(data_directory, url, *mirrors):
    """Return the content of `FILES`, fetched in this process from `url` or its `mirrors`."""
    source = DownloadSource((url,), "md5", CHECKSUMS, mirrors={url: mirrors})
    return dict(zip(FILES, read_source_files(source, data_directory), strict=True))


@pytest.fixture
def partial_path(server, data_directory):
    """The file in which an interrupted download left the first 1,000 bytes of the archive."""
    server.fault = "truncated"
    with pytest.raises(StudyError, match="truncated after 1,000"):
        fetch_files(data_directory, server.url)
    server.fault, server.offsets, server.supports_range = None, [], True
    (path,) = data_directory.glob(".*.partial")
    return path


@pytest.mark.parametrize("supports_range", [True, False])
def test_interrupted_download_resumes_in_one_request(server, data_directory, partial_path, supports_range):
    server.supports_range = supports_range
    assert (fetch_files(data_directory, server.url), server.offsets, partial_path.exists()) == (FILES, [1000], False)


def test_dropped_connection_is_resumed_up_to_the_request_limit(server, data_directory):
    server.fault, server.supports_range, server.prefix_size = "truncated", True, 8000
    with pytest.raises(StudyError, match="truncated after 80,000"):
        fetch_files(data_directory, server.url)
    assert fetch_files(data_directory, server.url) == FILES
    assert server.offsets == list(range(0, len(server.body), 8000))


def test_complete_partial_file_is_not_downloaded_again(server, data_directory, partial_path):
    partial_path.write_bytes(server.body)
    assert (fetch_files(data_directory, server.url), server.offsets) == (FILES, [len(server.body)])


@pytest.mark.parametrize("byte_count", [1000, 200_000])
def test_corrupt_partial_file_restarts_the_download(server, data_directory, partial_path, byte_count):
    partial_path.write_bytes(b"x" * byte_count)
    assert (fetch_files(data_directory, server.url), server.offsets) == (FILES, [byte_count, 0])


def test_another_host_resumes_in_its_own_partial_file(server, data_directory, partial_path, monkeypatch):
    monkeypatch.setattr(transfer.socket, "gethostname", lambda: "another-node")
    server.fault = "truncated"
    with pytest.raises(StudyError, match="truncated"):
        fetch_files(data_directory, server.url)
    assert (server.offsets[0], partial_path.read_bytes()) == (1000, server.body[:1000])
    assert len(list(data_directory.glob(".*.partial"))) == 2
    server.fault = None
    assert (fetch_files(data_directory, server.url), list(data_directory.rglob("*.partial"))) == (FILES, [])


def test_mirror_is_requested_only_after_a_failure(server, data_directory, tmp_path):
    forbidden_url = server.url.replace("/set", "/forbidden/set")
    assert fetch_files(data_directory, forbidden_url, server.url) == FILES
    assert fetch_files(tmp_path / "other", server.url, forbidden_url) == FILES
    assert server.requests == ["/forbidden/set.tar.gz", "/set.tar.gz", "/set.tar.gz"]
    server.body = b"<html>"
    with pytest.raises(StudyError, match=r"forbidden/set\.tar\.gz: HTTP Error 403.*; .*the archive is corrupt"):
        fetch_files(tmp_path / "third", forbidden_url, server.url)


@pytest.mark.parametrize("has_intact_archive", [True, False])
def test_corrupt_file_is_replaced_and_the_local_archive_is_kept(server, data_directory, capsys, has_intact_archive):
    fetch_files(data_directory, server.url)
    archive = server.body if has_intact_archive else server.body[:500]
    (data_directory / "set.tar.gz").write_bytes(archive)
    (data_directory / "set/b.bin").write_bytes(bytes(50_000))
    assert fetch_files(data_directory, server.url) == FILES
    assert read_files(data_directory) == {**FILES, "set.tar.gz": archive}
    assert len(server.requests) == (1 if has_intact_archive else 2)
    assert "b.bin is corrupt" in capsys.readouterr().err


def test_download_works_without_flock(server, data_directory, monkeypatch):
    def raise_enolck(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", raise_enolck)
    assert fetch_files(data_directory, server.url) == FILES
