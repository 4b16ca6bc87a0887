import base64
import json
from html.parser import HTMLParser

import numpy as np

from fitting.output.report import render_report


def unpacked(trace):
    return [np.frombuffer(base64.b64decode(trace[axis]["bdata"]), trace[axis]["dtype"]) for axis in "xy"]


class Page(HTMLParser):
    """A report as a browser would split it: visible text, tags, and each chart by its title."""

    def __init__(self, result, sections=()):
        super().__init__()
        self.texts, self.tags, self.scripts, self.charts = [], [], [], {}
        self.source = render_report(result, sections)
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if not data.strip():
            return
        tag, attributes = self.tags[-1]
        if attributes.get("type") == "application/json":
            self.charts.setdefault(self.texts[-1], json.loads(data))
        elif tag == "script":
            self.scripts.append(data)
        elif tag != "style":
            self.texts.append(data.strip())

    def row(self, first, length):
        start = self.texts.index(first)
        return self.texts[start : start + length]

    def curve(self, title, name):
        (trace,) = (trace for trace in self.charts[title]["data"] if trace["name"] == name)
        return unpacked(trace)
