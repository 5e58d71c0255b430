"""The browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import need

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def tab(browser):
    """It must end without an error in its console, a dialog, or a request to another host."""
    with browser.new_context() as context:
        page, troubles = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda it: "//127.0.0.1:" in it.url or troubles.append(it.url))
        yield page
        assert troubles == []
