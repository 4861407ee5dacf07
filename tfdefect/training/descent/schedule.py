"""How far training has come, from 0 to 1, and when it validates: by steps, or by the clock."""

import time

MOST_VALIDATIONS = 12
VALIDATION_SHARE = 0.06
FIRST_VALIDATION = 0.6
"""Before this the rate is still high, and weights that win on a small validation set win by luck."""
CLOSING_SECONDS = 1.2
"""What writing the weights, the plot and the report's page takes, besides inspecting images."""


class StepSchedule:
    """Depends on nothing but the step, so that the same seed gives the same model."""

    def __init__(self, steps_per_epoch: int, epochs: int) -> None:
        self.total = steps_per_epoch * epochs
        self.interval = steps_per_epoch * -(-epochs // MOST_VALIDATIONS)

    def advance(self, step: int, progress: float) -> float:
        return step / self.total

    def validation_due(self, step: int, progress: float) -> bool:
        return step % self.interval == 0

    def validated(self, progress: float, seconds: float) -> None:
        pass


class ClockSchedule:
    """Ends early enough to leave time for what follows training, as judged by how long a validation takes."""

    def __init__(self, deadline: float, closing_passes: float, validation_seconds: float) -> None:
        """`closing_passes` is the number of images still to inspect after training, in validation sets."""
        self.deadline, self.closing_passes = deadline, closing_passes
        self.validation_seconds, self.next_validation = validation_seconds, FIRST_VALIDATION
        self.last: float | None = None

    @property
    def reserve(self) -> float:
        return CLOSING_SECONDS + 1.25 * self.validation_seconds * self.closing_passes

    def advance(self, step: int, progress: float) -> float:
        now = time.monotonic()
        last, self.last = self.last or now, now  # the first step is mostly tracing, and does not count
        left = self.deadline - self.reserve - last
        return 1.0 if now - last >= left else progress + (1 - progress) * (now - last) / left

    def validation_due(self, step: int, progress: float) -> bool:
        return progress >= self.next_validation

    def validated(self, progress: float, seconds: float) -> None:
        self.last, self.validation_seconds = time.monotonic(), seconds
        whole = max(self.deadline - self.reserve - self.last, 1e-3) / max(1 - progress, 1e-3)
        self.next_validation = progress + max(1 / MOST_VALIDATIONS, seconds / VALIDATION_SHARE / whole)
        if self.next_validation > 0.96:  # the one at the end is about to come
            self.next_validation = 2.0


Schedule = StepSchedule | ClockSchedule
