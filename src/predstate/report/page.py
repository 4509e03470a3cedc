"""The report: one self-contained page."""

from html import escape

from predstate.report.words import answer_text
from predstate.training.result import Result


def page(result: Result, source: str | None = None) -> str:
    return f"<!doctype html><meta charset=utf-8><pre>{escape(answer_text(result))}</pre>"
