"""Open pages in headless Chromium, and list what is wrong with them."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
INSPECT = """() => {
  const width = document.documentElement.clientWidth, all = q => [...document.querySelectorAll(q)];
  const spills = e => e.scrollWidth > e.clientWidth + 1;
  return [
    ...(document.documentElement.scrollWidth > width ? ["scrolls sideways"] : []),
    ...all("td, th, pre").filter(spills).map(e => "spills: " + e.textContent),
    ...all("img").filter(i => !i.naturalWidth).map(i => "broken figure: " + i.alt),
    ...all("img").filter(i => !i.alt).map(i => "no alt text"),
    ...all("img").filter(i => i.width < 0.8 * i.getAttribute("width")).map(i => "tiny: " + i.alt),
    ...all("a[href^='#']").filter(a => !document.querySelector(a.hash)).map(a => "dead " + a.hash),
  ];
}"""


def faults(paths):
    """By file name: console errors, outside requests, broken figures and overflow."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        assert not os.environ.get("CI"), "CI must have Chromium on PATH"
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)
        return {path.name: found for path in paths if (found := _visit(browser, path))}


def _visit(browser, path):
    found, page = [], browser.new_page(viewport={"width": 390, "height": 800})
    page.on("console", lambda message: found.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: found.append(f"console: {error}"))
    page.on("request", lambda r: r.url != path.as_uri() and found.append(f"request: {r.url}"))
    page.goto(path.as_uri())
    found += page.evaluate(INSPECT)
    page.set_viewport_size({"width": 1200, "height": 800})
    found += page.evaluate(INSPECT)
    page.close()
    return found
