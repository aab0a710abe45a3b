"""Links, Back and saving in Firefox, which is driven by its own protocol, Marionette."""

import json
import socket
import subprocess
import time
from contextlib import suppress

import pytest

from support import showcase
from support.servers import program

pytestmark = pytest.mark.slow


def eventually(ask):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if found := ask():
                return found
        time.sleep(0.1)
    pytest.fail("Firefox did not get there.")


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()
        self.do("NewSession")

    def _read(self):
        size = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(size)))

    def do(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert error is None, error
        return result.get("value")

    def get(self, expression):
        return self.do("ExecuteScript", script=f"return {expression}", args=[])

    def click(self, selector):
        [element] = self.do("FindElement", using="css selector", value=selector).values()
        self.do("ElementClick", id=element)

    def lists(self, n):
        return eventually(lambda: self.get("document.querySelectorAll('article').length") == n)


@pytest.fixture
def firefox(tmp_path):
    """It saves into tmp_path/saved, and can reach no host."""
    profile = tmp_path / "profile"
    profile.mkdir()
    preferences = {
        "marionette.port": 0,
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path / "saved"),
        "browser.download.alwaysOpenPanel": False,
    }
    lines = (f'user_pref("{key}", {json.dumps(value)});\n' for key, value in preferences.items())
    (profile / "user.js").write_text("".join(lines), encoding="utf-8")
    (tmp_path / "saved").mkdir()
    command = [program("firefox-esr"), "--headless", "--marionette", "--no-remote", "--profile"]
    with subprocess.Popen(
        [*command, profile], env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    ) as process:
        try:
            port = int(eventually((profile / "MarionetteActivePort").read_text))
            with (
                socket.create_connection(("127.0.0.1", port), 120) as link,
                link.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()


def test_links_back_and_saving_work_in_firefox(firefox, tmp_path):
    shown = showcase.suite(tmp_path / "report")
    firefox.do("Navigate", url=shown.page.as_uri())
    for _ in range(2):
        firefox.click("#tasks a[href$='task=dates']")
        assert firefox.get("document.activeElement.textContent") == "Outputs"
        assert (
            abs(firefox.get("document.getElementById('outputs').getBoundingClientRect().top")) < 2
        )
    firefox.click("#more")
    link = "article:nth-child(40) h4 a"
    top = f"document.querySelector('{link}').getBoundingClientRect().top"
    firefox.get(f"document.querySelector('{link}').scrollIntoView({{block: 'center'}})")
    before = firefox.get(top)
    firefox.click(link)
    assert firefox.lists(1)
    firefox.do("Back")
    assert firefox.lists(50)
    assert firefox.get(top) == pytest.approx(before, abs=2)

    firefox.click("#save")
    rows = eventually((tmp_path / "saved" / "task-dates.csv").read_bytes)
    assert rows.count(b'"dates/q') == 120
    firefox.click("[data-file='table.tex']")
    table = eventually((tmp_path / "saved" / "table.tex").read_bytes)
    assert table == (shown.folder / "table.tex").read_bytes()
