"""Speaks the protocol to a real `inspector lsp`, as an editor would."""

import json
import queue
import subprocess
import sys
import threading
from itertools import count

CAPABILITIES = {"textDocument": {"codeAction": {"resolveSupport": {"properties": ["edit"]}}}}


class Client:
    def __init__(self, *arguments, capabilities=CAPABILITIES, options=None):
        command = [sys.executable, "-P", "-m", "inspector", "lsp", *arguments]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._arrived, self._kept, self._numbers = queue.Queue(), [], count(1)
        threading.Thread(target=self._read, daemon=True).start()
        self.ask("initialize", processId=None, capabilities=capabilities, initializationOptions=options)
        self.tell("initialized")

    def _read(self):
        with self.process.stdout as output:
            while header := output.readline():
                while output.readline().strip():
                    pass
                self._arrived.put(json.loads(output.read(int(header.split(b":")[1]))))
        self._arrived.put(None)

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def _wait(self, is_wanted):
        while not (found := [message for message in self._kept if is_wanted(message)]):
            message = self._arrived.get(timeout=120)
            assert message, "the server has ended"
            self._kept.append(message)
        self._kept.remove(found[0])
        return found[0]

    def tell(self, method, **params):
        self._send(method=method, params=params)

    def ask(self, method, **params):
        """Gives the result, or the error."""
        number = next(self._numbers)
        self._send(id=number, method=method, params=params or None)
        answer = self._wait(lambda message: message.get("id") == number and "method" not in message)
        return answer.get("error") or answer["result"]

    def ask_at(self, method, path, line, character):
        position = {"line": line, "character": character}
        return self.ask(f"textDocument/{method}", textDocument={"uri": path.as_uri()}, position=position)

    def open(self, path, text):
        document = {"uri": path.as_uri(), "languageId": "cuda", "version": 1, "text": text}
        self.tell("textDocument/didOpen", textDocument=document)

    def change(self, path, text):
        self._kept.clear()
        document = {"uri": path.as_uri(), "version": (version := next(self._numbers) + 1)}
        self.tell("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])
        return self.diagnostics(path, version)

    def diagnostics(self, path, version=None):
        def is_wanted(message):
            params = message.get("params") or {}
            return params.get("uri") == path.as_uri() and version in (None, params.get("version"))

        return self._wait(is_wanted)["params"]["diagnostics"]

    def close(self):
        self.ask("shutdown")
        self.tell("exit")
        with self.process.stdin:
            return self.process.wait(timeout=30)
