"""Read a page as a person would: its words, its tables and the lettering in its figures."""

import base64
import html
import re
from xml.etree import ElementTree

OLD_MATPLOTLIB = "ignore:'.*deprecated.* use '"  # 3.10.0 calls pyparsing by its old names


def words(markup):
    body = re.sub(r"<style>.*?</style>", "", markup, flags=re.S)
    spaced = re.sub(r"</(?:td|th|dt|dd|li|p)>", " ", body)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", spaced)).split())


def section(markup, name):
    """From the heading with that id to the next main heading."""
    return re.split("<h2", markup.split(f'id="{name}">')[1])[0]


def rows(markup):
    """Each table row's cells, by the row's name."""
    found = (re.findall(r"<t[hd][ >].*?</t[hd]>", row, re.S) for row in markup.split("<tr")[1:])
    return {words(cells[0]): [words(cell) for cell in cells[1:]] for cells in found}


def numbers(text):
    return [float(n) for n in re.findall(r"-?[\d.]*\d", text.replace("−", "-").replace(",", ""))]


def lettering(markup):
    """For each figure, all its text. A drawing that is not well-formed raises."""
    drawings = map(base64.b64decode, re.findall(r'src="data:image/svg\+xml;base64,([^"]+)', markup))
    texts = (ElementTree.fromstring(svg).iterfind(".//{*}text") for svg in drawings)
    return [[text.text for text in figure] for figure in texts]
