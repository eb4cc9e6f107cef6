"""An answer such as `?` or `[27 + 1]*8` is not valid YAML. In quotes it is, and then it can be judged on its own."""

import json
import re

_QUESTION = "params|shape|receptive_field"
_INLINE = re.compile(r"(\bexpect: *\{)((?:[^{}\n]|\{[^{}\n]*\})*)(?=\})")
_INLINE_ANSWER = re.compile(rf"\b({_QUESTION}) *:(.*?)(?=\b(?:{_QUESTION}) *:|$)")
_OWN_LINE = re.compile(rf"^( +(?:{_QUESTION})):([^#\r\n]*)", re.MULTILINE)
_LONGEST_LINE = 5000


def _in_quotes(answer: str) -> str:
    text = answer.strip(" \t,").strip("\"'")
    return json.dumps(text, ensure_ascii=False) if text else ""


def _inline(match: re.Match[str]) -> str:
    answers = [f"{key}: {_in_quotes(answer)}" for key, answer in _INLINE_ANSWER.findall(match[2])]
    return match[1] + ", ".join(answers) if answers else match[0]


def _line(line: str) -> str:
    if len(line) > _LONGEST_LINE:
        return line
    return _OWN_LINE.sub(lambda match: f"{match[1]}: {_in_quotes(match[2])} ", _INLINE.sub(_inline, line))


def quote_answers(text: str) -> str:
    """Returns the text with each answer in quotes, and every line where it was."""
    return "\n".join(map(_line, text.split("\n")))
