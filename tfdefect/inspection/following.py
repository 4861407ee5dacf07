"""Moving to a model's new version while running."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

from tfdefect.core.errors import TfdefectError
from tfdefect.core.threads import batched, ordered_map
from tfdefect.inspection.inspector import Image, Inspector, held, image_name
from tfdefect.inspection.result import Result


class Follower(Inspector):
    """Hands each image, whole, to an inspector of the back end's newest version, so that one version's thresholds
    never meet another's outputs. Its own `spec`, `find` and `judge` stay with the first version."""

    _latest: Inspector | None = None

    def current(self) -> Inspector:
        """Raises TfdefectError if the rules do not suit the new version."""
        backend, latest = cast(Any, self.backend).newest(), self._latest
        if latest is None or latest.backend is not backend:
            latest = self._latest = Inspector(backend.spec, backend, self._given_rules, self.threads)
        return latest

    def inspect(self, image: Image, min_score: float | None = None) -> Result:
        return self._inspect([image], min_score)[0]

    def inspect_all(self, paths: Iterable[Image], min_score: float | None = None) -> Iterator[Result]:
        size, workers = (1, 1) if self.spec.input.tiled else (self.backend.batch, self.backend.workers)
        for results in ordered_map(lambda batch: self._inspect(batch, min_score), batched(held(paths), size), workers):
            yield from results

    def _inspect(self, images: list[Image], min_score: float | None) -> list[Result]:
        try:
            first = self.current()
            results = list(first.inspect_all(images, min_score))
            if any(result.verdict == "error" for result in results) and (second := self.current()) is not first:
                results = list(second.inspect_all(images, min_score))
        except TfdefectError as error:
            return [self.error(image_name(image), error) for image in images]
        return results
