"""A real browser, for pages that the tests write."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

# Keep Chromium itself off the network, and let it draw WebGL without a GPU.
FLAGS = [
    '--disable-quic',
    '--no-first-run',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
    '--host-resolver-rules=MAP * ~NOTFOUND',
    '--use-angle=swiftshader',
    '--enable-unsafe-swiftshader',
]


# Not for the whole session, so that no later test forks beside the browser's threads and pipes.
@pytest.fixture(scope='module')
def browser():
    program = shutil.which('chromium') or shutil.which('chromium-browser')
    if program is None:
        stop = pytest.fail if os.environ.get('CI') else pytest.skip
        stop('the browser tests need chromium on PATH')
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page asks for anything else, or has a script error."""
    context = browser.new_context(viewport={'width': 1000, 'height': 700}, offline=True)
    context.set_default_timeout(120_000)
    opened, requests, errors = [], [], []
    context.on('request', lambda request: requests.append(request.url))
    context.on('weberror', lambda error: errors.append(error.error))

    def visit(path):
        opened.append(path.as_uri())
        page = context.new_page()
        page.goto(path.as_uri())
        return page

    yield visit
    context.close()
    assert requests == opened
    assert errors == []
