"""A small client of the Language Server Protocol, which counts in UTF-16 as the protocol does."""

import json
import re
import subprocess
from typing import Any

from .tools import tool

URI = "file:///kernel.loom"
LINE_END = re.compile("\r\n|\r|\n")


class Refused(Exception):
    """The server answered with an error."""

    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(error["message"])
        self.code = error["code"]


def position(text: str, offset: int) -> dict[str, int]:
    lines = LINE_END.split(text[:offset])
    return {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le")) // 2}


def offset(text: str, position: dict[str, int]) -> int:
    start = [0, *(it.end() for it in LINE_END.finditer(text))][position["line"]]
    units = text[start : start + position["character"]].encode("utf-16-le")
    return start + len(units[: 2 * position["character"]].decode("utf-16-le"))


def span(text: str, range: dict[str, Any]) -> slice:
    return slice(offset(text, range["start"]), offset(text, range["end"]))


def edited(text: str, edits: list[dict[str, Any]]) -> str:
    for place, new in reversed([(span(text, it["range"]), it["newText"]) for it in edits]):
        text = text[: place.start] + new + text[place.stop :]
    return text


class Client:
    def __init__(self, *flags: str, language: str = "loom") -> None:
        self.language = language
        pipe = subprocess.PIPE
        command = [str(tool("loom-lsp")), *flags]
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        self.count = 0
        self.unasked: list[dict[str, Any]] = []
        self.texts: dict[str, str] = {}

    def write(self, data: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, body: bytes) -> None:
        self.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def notify(self, method: str, params: Any = None, **more: Any) -> None:
        self.send(
            json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | more).encode()
        )

    def receive(self) -> Any:
        assert self.process.stdout
        header = self.process.stdout.readline()
        assert header, f"the server has ended: {self.process.communicate()[1]!r}"
        return json.loads(self.process.stdout.read(2 + int(header.split()[1])))

    def request(self, method: str, params: Any = None) -> Any:
        self.count += 1
        self.notify(method, params, id=self.count)
        while "method" in (message := self.receive()):
            self.unasked.append(message)
        assert message["id"] == self.count
        if "error" in message:
            raise Refused(message["error"])
        return message["result"]

    def diagnostics(self, uri: str = URI, version: int | None = None) -> Any:
        """Waits for those of one version of a document."""
        while True:
            self.unasked.append(self.receive())
            params = self.unasked[-1]["params"]
            if (params.get("uri"), params.get("version")) == (uri, version):
                return params["diagnostics"]

    def open(self, text: str, uri: str = URI) -> Any:
        """Returns the diagnostics."""
        self.count += 1
        self.texts[uri] = text
        document = {"uri": uri, "languageId": self.language, "version": self.count, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": document})
        return self.diagnostics(uri, self.count)

    def change(self, *changes: dict[str, Any]) -> Any:
        """Returns the diagnostics."""
        self.count += 1
        document = {"uri": URI, "version": self.count}
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})
        return self.diagnostics(URI, self.count)

    def ask(self, method: str, at: str | int = 0, **more: Any) -> Any:
        """A request at an offset, or at the `|` of a piece of the document."""
        text = self.texts[URI]
        if isinstance(at, str):
            at = text.index(at.replace("|", "")) + max(at.find("|"), 0)
        params = {"textDocument": {"uri": URI}, "position": position(text, at)}
        return self.request(f"textDocument/{method}", params | more)

    def end(self) -> tuple[int, str]:
        """Closes the input, and returns the exit status and the log."""
        log = self.process.communicate(timeout=120)[1]
        return self.process.returncode, log.decode()
