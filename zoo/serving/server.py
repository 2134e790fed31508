"""The embedded server: REST and gRPC over one repository."""

import logging
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

import uvicorn

from zoo.errors import ServingError
from zoo.serving.catalogue import Catalogue
from zoo.serving.metrics import Metrics
from zoo.serving.queue import Queue
from zoo.serving.rest import rest_app
from zoo.serving.rpc import grpc_server

log = logging.getLogger(__name__)

_POLL_SECONDS = 1
_DRAIN_SECONDS = 25  # Kubernetes waits 30


class Server:
    """Serves a repository inside a `with` block. A port of 0 means any free one."""

    rest_url: str
    grpc_url: str

    def __init__(
        self,
        repo: str | Path,
        host: str = "127.0.0.1",
        port: int = 8500,
        rest_port: int = 8501,
        queue: int = 64,
        max_request_mb: int = 128,
    ) -> None:
        self._repo, self._host, self._ports = Path(repo), host, (port, rest_port)
        self.catalogue = Catalogue(self._repo)
        self._queue = Queue(queue, max_request_mb * 2**20)
        self._stopping = threading.Event()

    def _bind(self) -> socket.socket:
        port, rest_port = self._ports
        six = ":" in self._host
        host = f"[{self._host}]" if six else self._host
        try:
            listener = socket.create_server(
                (self._host, rest_port), family=socket.AF_INET6 if six else socket.AF_INET
            )
        except OSError as error:
            raise ServingError(
                f"Cannot listen on {host}:{rest_port} ({error.strerror}). Choose another --rest-port or "
                "--host."
            ) from error
        try:
            self.grpc_url = f"grpc://{host}:{self._grpc.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError as error:
            listener.close()
            raise ServingError(
                f"Cannot listen on {host}:{port}; it may be in use. Choose another --port."
            ) from error
        self.rest_url = f"http://{host}:{listener.getsockname()[1]}"
        return listener

    def _watch(self, step: Callable[[], None]) -> None:
        reported = ""
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                step()
                reported = ""
            except (ServingError, OSError) as error:
                if str(error) != reported:
                    log.warning("%s Serving goes on as before.", reported := str(error))

    def __enter__(self) -> Self:
        if self._repo.is_dir():
            self.catalogue.refresh()
        if not self.catalogue.names:
            raise ServingError(
                f"{self._repo} has no model that can be loaded. `zoo export MODEL --repo DIR` writes one."
            )
        metrics = Metrics(self.catalogue)
        self._grpc = grpc_server(self.catalogue, self._queue, metrics)
        listener = self._bind()
        app = rest_app(self.catalogue, self._queue, metrics)
        self._rest = uvicorn.Server(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                lifespan="off",
                timeout_graceful_shutdown=_DRAIN_SECONDS,
            )
        )
        self._threads = [
            threading.Thread(target=self._rest.run, args=([listener],), daemon=True),
            threading.Thread(target=self._watch, args=(self.catalogue.read_config,), daemon=True),
            threading.Thread(target=self._watch, args=(self.catalogue.load_versions,), daemon=True),
        ]
        self._grpc.start()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._rest.should_exit = True
        self._grpc.stop(_DRAIN_SECONDS).wait()
        for thread in self._threads:
            thread.join()
        self._queue.workers.shutdown(cancel_futures=True)
