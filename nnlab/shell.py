"""A command that nnlab prints can be pasted into the user's own shell."""

import os
import re
import shlex
import sys
from typing import Literal


def _shell() -> Literal["posix", "cmd", "powershell"]:
    if sys.platform != "win32" or "MSYSTEM" in os.environ:  # Git Bash sets MSYSTEM.
        return "posix"
    return "cmd" if "PROMPT" in os.environ else "powershell"  # Only cmd sets PROMPT.


def quote(word: object) -> str:
    text = str(word)
    if _shell() == "posix":
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:/\\=+-]+", text):
        return text
    # PowerShell would expand these inside double quotes.
    if _shell() == "powershell" and re.search('[$`"]', text):
        return "'" + text.replace("'", "''") + "'"
    return '"' + text.replace('"', '""') + '"'


def command_line(*words: object) -> str:
    line = " ".join(map(quote, words))
    # PowerShell takes a quoted first word for text, unless & calls it.
    return f"& {line}" if _shell() == "powershell" and line[0] in "'\"" else line


def setting_variable(name: str, value: str) -> str:
    lines = {"posix": f"export {name}={quote(value)}", "cmd": f'set "{name}={value}"'}
    return lines.get(_shell(), f"$env:{name} = '{value}'")
