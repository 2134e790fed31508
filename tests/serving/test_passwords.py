"""A password in a server's URL goes to that server, and nowhere else."""

import base64
import json
import socket
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import zoo
from zoo.serving.client import connect
from zoo.serving.server import Server

ONE = {"x": np.float32([[1]])}


def failure(url, name="two", architecture="two"):
    """All that a traceback would show."""
    with pytest.raises(zoo.ZooError) as caught:
        connect(url, name, architecture, "serving_default")(ONE)
    return "".join(traceback.format_exception(caught.value))


@pytest.fixture
def closed():
    """An address of ours at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize("scheme", ["http://", "https://", "grpc://", "ftp://", ""])
def test_a_server_that_is_down_or_misspelt(closed, scheme):
    for password in (
        "s3cret",
        "a@s3cret",
        "s3cret/x",
        "1/s3cret",
        "s3cret#1",
        "[s3cret]",
        "s3cret\n",
        "é s3cret",
    ):
        for address in (closed, "127.0.0.1:port"):
            assert "s3cret" not in failure(f"{scheme}ann:{password}@{address}")


def test_a_server_that_answers(tmp_path, add, command, closed):
    add()
    with Server(tmp_path, port=0, rest_port=0) as server:
        for url in (server.rest_url, server.grpc_url):
            url = url.replace("://", "://ann:s3cret@")
            assert connect(url, "two", "two", "serving_default")(ONE)["y"] == 2
            for text in (failure(url, "nobody"), failure(url, architecture="age-fast")):
                assert "ann:***@" in text and "s3cret" not in text
            outcome = command("check", "--repo", tmp_path, "--server", url)
            assert outcome.status == 0 and "s3cret" not in str(outcome)
    for words in (("check", "--json"), ("promote", "two"), ("prune", "two", "--keep", 1)):
        outcome = command(*words, "--repo", tmp_path, "--server", f"http://ann:s3cret@{closed}")
        assert outcome.status == 1 and "No answer" in outcome.err and "s3cret" not in str(outcome)


def test_a_proxy_gets_the_password_and_cannot_echo_it():
    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
            self.send_response(400)
            self.end_headers()
            self.wfile.write(json.dumps({"error": f"Who is {login}"}).encode())

    with HTTPServer(("127.0.0.1", 0), Echo) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        text = failure(f"http://ann:s3%2Fcret@127.0.0.1:{proxy.server_port}")
    assert "Who is ann:***" in text
