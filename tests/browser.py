"""Open a local page in headless Chromium, through its DevTools pipe."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager

import pytest

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]

INSPECT = """({
  figures: document.images.length,
  broken: [
    ...[...document.images].filter(image => !image.naturalWidth).map(image => image.alt),
    ...[...document.querySelectorAll("a")].filter(link => {
      const target = link.getAttribute("href") || "";
      return !(target.startsWith("data:") || document.getElementById(target.slice(1)));
    }).map(link => link.textContent),
  ],
  text: document.body.textContent,
})"""


class Tab:
    def __init__(self, process):
        self.process, self.events, self.session, self.unread = process, [], {}, b""
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)

    def receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1(1 << 20)
            assert chunk, "Chromium has ended"
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        return reply["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]


@contextmanager
def opened(page):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    # Chromium takes commands on descriptor 3 and answers on 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh"]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen(
            [*shell, chromium, *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process,
    ):
        watchdog = threading.Timer(300, process.kill)
        watchdog.start()
        try:
            tab = Tab(process)
            for domain in ("Page", "Network", "Runtime", "Log"):
                tab.call(f"{domain}.enable")
            tab.events.clear()
            tab.call("Page.navigate", url=page.resolve().as_uri())
            while not tab.seen("Page.loadEventFired"):
                tab.receive()
            yield tab
        finally:
            watchdog.cancel()
            process.terminate()


def inspect(page):
    """Return the page's text, its number of figures, and everything that went wrong."""
    with opened(page) as tab:
        found = tab.call("Runtime.evaluate", expression=INSPECT, returnByValue=True)
    urls = [sent["request"]["url"] for sent in tab.seen("Network.requestWillBeSent")]
    return found["result"]["value"] | {
        "requests": [url for url in urls[1:] if not url.startswith("data:")],
        "console": tab.seen(
            "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"
        ),
    }
