"""The text and JSON that `abc-edge spot` prints."""

import json

import numpy as np

from abc_edge import Event, Result, Word, group_lines
from abc_edge.cli.terminal import escape_control_characters, format_table
from abc_edge.image.io import Page


class SpotPrinter:
    """Prints results to standard output, and flushes each so that a pipe receives it at once."""

    def __init__(self, as_json: bool, as_lines: bool) -> None:
        self._as_json, self._as_lines = as_json, as_lines
        self._last_line_texts: dict[str, list[str]] = {}

    def print_page(self, source: str, page: Page, words: list[Word]) -> None:
        is_multi_page = page.page_count > 1
        if self._as_json:
            frame = page.page_index if is_multi_page else None
            records = [word.to_dict() for word in words]
            self._print_json({"source": source, "frame": frame, "words": records}, words)
        elif is_multi_page:
            self._print_words(f"{source}, page {page.page_index + 1} of {page.page_count}", words)
        else:
            self._print_words(source, words)

    def print_result(self, result: Result) -> None:
        """Print a video frame as JSON, or its lines if they changed; else `print_event` prints."""
        if self._as_json:
            self._print_json(result.to_dict(), result.words)
        elif self._as_lines:
            line_texts = [line.text for line in group_lines(result.words)]
            if line_texts != self._last_line_texts.get(result.source):
                self._print_words(f"{result.source}, frame {result.frame}", result.words)
            self._last_line_texts[result.source] = line_texts

    def print_event(self, event: Event) -> None:
        if self._as_json or self._as_lines:
            return
        if word := event.word:
            text = f"{event.source}, frame {event.frame}: #{word.track} {event.kind}: {word.text}"
        elif event.kind == "ended":
            text = f"{event.source}: ended after frame {event.frame}"
        else:
            return
        print(escape_control_characters(text), flush=True)

    def _print_json(self, record: dict[str, object], words: list[Word]) -> None:
        if self._as_lines:
            indices = {word: index for index, word in enumerate(words)}
            record["lines"] = [
                line.to_dict() | {"words": [indices[word] for word in line.words]}
                for line in group_lines(words)
            ]
        print(json.dumps(record), flush=True)

    def _print_words(self, location: str, words: list[Word]) -> None:
        title = f"{location}: {len(words) or 'no'} {'word' if len(words) == 1 else 'words'}"
        if self._as_lines or not words:
            texts = [title, *(line.text for line in group_lines(words))]
            print("\n  ".join(map(escape_control_characters, texts)), flush=True)
        else:
            print(f"{escape_control_characters(title)}\n{_format_word_table(words)}", flush=True)


def _format_word_table(words: list[Word]) -> str:
    rows: list[tuple[object, ...]] = [("text", "score", "left", "top", "right", "bottom")]
    for word in words:
        box = np.rint([*word.polygon.min(0), *word.polygon.max(0)]).astype(int)
        rows.append((word.text, f"{word.score:.2f}", *box))
    return format_table(rows)
