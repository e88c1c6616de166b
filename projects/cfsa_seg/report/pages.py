"""Web pages, each one file that needs no network."""

import functools
from pathlib import Path
from typing import Any

import jinja2

from .. import __version__


@functools.cache
def _environment() -> jinja2.Environment:
    """It keeps the templates that it has compiled."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def write_html(path: Path, template: str, **values: Any) -> None:
    """Fill in one of the files in `templates`. Whatever text `values` hold stays text."""
    page = _environment().get_template(template).stream(version=__version__, **values)
    page.dump(str(path), encoding='utf-8', errors='replace')  # A file's name may be any bytes.
