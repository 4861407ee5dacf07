"""What a format's reader hands over, and the problems that it meets on the way."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TypeVar

from tfdefect.core.errors import TfdefectError
from tfdefect.core.progress import track
from tfdefect.core.threads import batched, cores, ordered_map
from tfdefect.datasets.labels.shapes import LabelError, Labels
from tfdefect.datasets.sample import Split

T = TypeVar("T")
R = TypeVar("R")
_MALFORMED = (OSError, ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError, SyntaxError)


@dataclass(frozen=True, slots=True)
class Entry:
    """An image and the way to its labels, which are drawn only once the image's true size is known."""

    image: Path
    source: Path
    """The file to blame for a wrong label."""
    draw: Callable[[Labels], None]
    split: Split | None = None
    masks: bool = False
    """Whether its labels are areas, in which each connected region is one defect."""


@dataclass(frozen=True, slots=True)
class Problem:
    kind: str
    file: Path
    message: str
    """A whole sentence that names the file."""
    blocking: bool = False
    """Whether labels would be wrong or lost if training went on."""


@dataclass
class Log:
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    blame: dict[Path, Path] = field(default_factory=dict)
    """Images whose label file could not be read. They are neither unlabelled nor clean."""
    left_out: set[Path] = field(default_factory=set)
    """Images that the person who labelled them set aside."""

    def warn(self, kind: str, file: Path, text: str, about: str = "") -> None:
        self.problems.append(Problem(kind, file, f"{file}{about} {text}"))

    def block(self, kind: str, file: Path, text: str, about: str = "") -> None:
        self.problems.append(Problem(kind, file, f"{file}{about} {text}", blocking=True))

    def leave_out(self, image: Path, text: str) -> None:
        self.left_out.add(image)
        self.warn("set aside", image, text)

    @contextmanager
    def guard(self, file: Path, kind: str = "bad label", about: str = "") -> Iterator[None]:
        """Record a failure to read a file as a blocking problem, so that all can be listed at once."""
        try:
            yield
        except LabelError as error:
            self.block(error.kind, file, str(error), about)
        except TfdefectError as error:
            self.problems.append(Problem(kind, file, str(error), blocking=True))
        except UnicodeError:
            self.block(kind, file, "is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8).")
        except KeyError as error:
            self.block(kind, file, f"cannot be read: it lacks {error}.", about)
        except _MALFORMED as error:
            self.block(kind, file, f"cannot be read: {error}.", about)


def read_text(path: Path) -> str:
    content = path.read_bytes()
    return content.decode(json.detect_encoding(content))


def mentions(path: Path, *texts: str) -> bool:
    """Whether a file holds all these ASCII texts: enough to tell formats apart, even if the file is damaged."""
    content = path.read_bytes().replace(b"\0", b"") if path.is_file() else b""
    return all(text.encode() in content for text in texts)


def in_threads(work: Callable[[T], R], items: Sequence[T], title: str) -> list[R]:
    """Map in order. Items go in batches, since a task for each would cost more than a small image does."""
    batches = batched(items, max(1, min(32, len(items) // 32)))
    done = ordered_map(lambda batch: list(map(work, batch)), batches, min(cores(), 8))
    return list(track(chain.from_iterable(done), title, len(items)))
