"""What is wrong with a running service, for its log, its health check and its page."""

import logging

from tfdefect.core.errors import TfdefectError

logger = logging.getLogger(__name__)


def cause(error: BaseException) -> str:
    text = str(error) if isinstance(error, TfdefectError) else getattr(error, "strerror", None) or str(error)
    return (text or type(error).__name__).rstrip(".")


class Problems:
    """At most one on each subject. Each is logged when it begins, not for as long as it lasts."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def report(self, subject: str, text: str | None) -> None:
        """None ends the subject's problem."""
        if text is None:
            self._texts.pop(subject, None)
        else:
            if subject not in self._texts or (subject == "model" and self._texts.get(subject) != text):
                logger.warning(text)
            self._texts[subject] = text

    def current(self) -> dict[str, str]:
        return self._texts.copy()
