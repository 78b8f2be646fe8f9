"""Lets one source render both on GitHub and in MkDocs."""

import re


def on_page_markdown(markdown: str, **_: object) -> str:
    """GitHub needs a pipe escaped in code inside a table; MkDocs would print the backslash."""
    return "\n".join(
        re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), line)
        if line.startswith("|")
        else line
        for line in markdown.split("\n")
    )
