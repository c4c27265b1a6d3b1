"""A page as Chromium shows it."""

import os
import shutil
import subprocess
from html.parser import HTMLParser
from urllib.parse import urlsplit

import pytest

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--enable-logging=stderr",
    "--window-size=1100,960",
    # Chromium refuses to start as root with its sandbox.
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="No chromium: run tests/web_tools.sh as root.")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html = html
        self.tags = set()
        self.headline = ""
        self.rows = []
        """The texts of each row's cells. A strip of recent outcomes reads as their classes."""
        self._within = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        if tag == "tr":
            self.rows.append([])
        elif tag == "td":
            self.rows[-1].append("")
            self._within = "cell"
        elif tag == "i":
            self.rows[-1][-1] += f"{attributes['class']} "
        elif attributes.get("id") == "headline":
            self._within = "headline"

    def handle_endtag(self, tag):
        if tag in ("td", "strong"):
            self._within = None

    def handle_data(self, text):
        if self._within == "cell":
            self.rows[-1][-1] += text
        elif self._within == "headline":
            self.headline += text

    def row(self, *cells):
        """The only one that has all of these."""
        matching = [row for row in self.rows if set(cells) <= set(row)]
        assert len(matching) == 1, self.rows
        return matching[0]


def browse(url, screenshot):
    """Fails if Chromium objects to anything, as it does to what the Content-Security-Policy blocks."""
    command = ["chromium", *_FLAGS, f"--user-data-dir={screenshot}.profile", f"--screenshot={screenshot}"]
    # At each start it would look up its maker's hosts.
    command.append(f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {urlsplit(url).hostname}")
    done = subprocess.run([*command, "--dump-dom", url], capture_output=True, text=True, check=True, timeout=120)
    assert [line for line in done.stderr.splitlines() if ":CONSOLE" in line] == []
    return Page(done.stdout)
