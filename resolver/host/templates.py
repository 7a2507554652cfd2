"""Rendering the Jinja2 templates in `templates/`."""

import shlex
from functools import cache

import jinja2

from resolver.host.quoting import one_line, string_literal
from resolver.host.resources import resource


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(resource("templates")),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        literal=string_literal,
        literals=lambda texts: "[" + ", ".join(map(string_literal, texts)) + "]",
        one_line=one_line,
        shell=shlex.quote,
    )
    return environment


def render(template: str, /, **values: object) -> str:
    """Fill in a template. Outside HTML, pass untrusted text through `literal` or `one_line`."""
    return _environment().get_template(template).render(values)
