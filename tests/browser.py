"""Open a local page in headless Chromium, through its DevTools pipe."""

import base64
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

DRAW_ALL = """
  for (const section of document.querySelectorAll("details")) section.open = true;
  if (typeof figures !== "undefined") figures.forEach(figure => figure.drawn || figure.draw());
"""
INSPECT = """({
  figures: [...document.querySelectorAll("figure")].map(figure => figure.dataset.name),
  broken: [
    ...[...document.querySelectorAll("figure")]
      .filter(figure => !figure.querySelector(".frame") || /NaN|undefined/.test(figure.innerHTML))
      .map(figure => figure.id),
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

    def run(self, script):
        """Return the value of the script's last expression, or of its promise."""
        options = {"returnByValue": True, "awaitPromise": True, "userGesture": True}
        reply = self.call("Runtime.evaluate", expression=f"{{{script}}}", **options)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        """Wait until what came into view is drawn."""
        for _ in range(3):
            self.run("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def resize(self, width, height=900):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.run("new Promise(done => requestAnimationFrame(() => setTimeout(done, 150)))")
        self.settle()

    def box(self, selector):
        return self.run(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")

    def mouse(self, event, x, y, clicks=0):
        button = {"button": "left", "clickCount": clicks} if clicks else {}
        self.call("Input.dispatchMouseEvent", type=f"mouse{event}", x=x, y=y, **button)

    def printed(self):
        return base64.b64decode(self.call("Page.printToPDF", preferCSSPageSize=True)["data"])

    @property
    def console(self):
        return self.seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")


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
    """Return the page's text, its figures' names, and everything that went wrong."""
    with opened(page) as tab:
        found = tab.run(DRAW_ALL + INSPECT)
    urls = [sent["request"]["url"] for sent in tab.seen("Network.requestWillBeSent")]
    requests = [url for url in urls[1:] if not url.startswith("data:")]
    return found | {"requests": requests, "console": tab.console}


def sound_figures(folder):
    """Return the names of the figures in a folder's report, in which nothing may go wrong."""
    found = inspect(folder / "report.html")
    assert (found["console"], found["requests"], found["broken"]) == ([], [], [])
    return set(found["figures"])
