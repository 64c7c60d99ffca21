"""Reading the tables and the pages of sweeps and batches."""

import base64
import csv
import io
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
from PIL import Image

NASTY = "=a <script>alert(1)<script> \"b\" 'c' $(touch d) `touch e`; 100%a,&amp"


def read_table(folder="out"):
    with open(Path(folder, "results.csv"), newline="") as file:
        return list(csv.DictReader(file))


def column(name, folder="out"):
    return np.array([float(row[name] or "nan") for row in read_table(folder)])


class Page(HTMLParser):
    def __init__(self, folder="out"):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(folder, "index.html").read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name, having=None):
        return [found for tag, found in self.tags if tag == name and having in (None, *found)]

    def pictures(self, attribute="src"):
        sources = (tag[attribute] for tag in self.all("img", attribute))
        files = (io.BytesIO(base64.b64decode(source.split(",")[1])) for source in sources)
        return [np.asarray(Image.open(file), float) for file in files]

    def fetches_nothing(self):
        links = [found.get(key, "#") for _, found in self.tags for key in ("src", "href")]
        return all(link.startswith(("#", "data:", "reports/")) for link in links)
