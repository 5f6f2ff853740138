"""Debian's Firefox, headless. Playwright needs its own build, so this speaks Marionette to it."""

import base64
import json
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PROGRAM = shutil.which("firefox-esr")
_PREFERENCES = {"marionette.port": 0, "browser.download.folderList": 2}


class Page:
    """As much of Playwright's page as the tests for both engines need."""

    def __init__(self, stream, downloads):
        self._stream, self.downloads = stream, downloads
        self._receive()
        self._ask("NewSession")

    def goto(self, url):
        self._ask("Navigate", url=url)

    def set_viewport_size(self, size):
        self._ask("SetWindowRect", **size)

    def evaluate(self, script):
        run = "return eval(arguments[0])"
        return self._ask("ExecuteScript", script=run, args=[script], sandbox=None)["value"]

    def click(self, selector):
        (element,) = self._ask("FindElement", using="css selector", value=selector)[
            "value"
        ].values()
        self._ask("ElementClick", id=element)

    def pdf(self, format):
        assert format == "A4"
        return base64.b64decode(
            self._ask("Print", page={"width": 21.0, "height": 29.7}, shrinkToFit=False)["value"]
        )

    def _ask(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, answer = self._receive()
        assert error is None, error
        return answer

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


@contextmanager
def opened():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        downloads = Path(profile, "saved")
        downloads.mkdir()
        preferences = {**_PREFERENCES, "browser.download.dir": str(downloads)}
        Path(profile, "user.js").write_text(
            "".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in preferences.items())
        )
        command = [PROGRAM, "--headless", "--marionette", "--no-remote", "--profile", profile]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen(command, **pipes) as firefox:
            try:
                said = (re.search(r"Listening on port (\d+)", line) for line in firefox.stdout)
                address = "127.0.0.1", int(next(filter(None, said))[1])
                with socket.create_connection(address, 120) as link, link.makefile("rwb") as stream:
                    yield Page(stream, downloads)
            finally:
                firefox.terminate()
