"""How the line is doing: health, yield, the Pareto chart and drift."""

from statistics import median
from typing import Any

from tfdefect import __version__
from tfdefect.line import drift
from tfdefect.line.records.database import as_record, reading
from tfdefect.line.records.store import timestamp
from tfdefect.line.station import Station
from tfdefect.line.watching import Watcher

PARTS, REJECTS = 1000, 6
"""How many of the last parts the figures cover, and how many rejects are shown."""
RECENT = f"(SELECT * FROM records WHERE id > (SELECT max(id) FROM records) - {PARTS})"
GOOD = "coalesce(review = 'good', verdict = 'pass')"


class Status:
    def __init__(self, station: Station, watcher: Watcher | None) -> None:
        self._station, self._watcher, self._drift = station, watcher, ""
        self.check_drift()
        station.metrics.follow("kept_bytes", "Room that the kept images take.", lambda: station.store.shelf.used)
        station.metrics.follow("files_waiting", "Dropped files that await a verdict.", self._files_waiting)

    def _files_waiting(self) -> int:
        return len(self._watcher.waiting) if self._watcher else 0

    def health(self) -> dict[str, Any]:
        station, problems = self._station, self._station.problems.current()
        return {
            "status": "error" if "records" in problems else "warning" if problems else "ok",
            "problems": problems,
            "time": timestamp(),
            "model": station.model.shown,
            "inspector": station.model.inspector.current().identity,
            "last_id": station.store.last,
            "files_waiting": self._files_waiting(),
            "version": __version__,
        }

    def figures(self) -> dict[str, Any]:
        """The yield is the inspector's own. The Pareto chart takes an operator's word over the inspector's."""
        with reading(self._station.store.folder) as database:
            verdicts = database.execute(f"SELECT verdict, count(*) FROM {RECENT} GROUP BY 1").fetchall()
            pareto = database.execute(
                f"SELECT coalesce(review_label, cause), count(*) FROM {RECENT} "
                f"WHERE NOT {GOOD} AND verdict != 'error' GROUP BY 1 ORDER BY 2 DESC, 1"
            ).fetchall()
            rejects = database.execute(
                f"SELECT * FROM {RECENT} WHERE verdict != 'pass' ORDER BY id DESC LIMIT {REJECTS}"
            )
            return {
                "verdicts": dict(verdicts),
                "pareto": [{"label": label, "parts": parts} for label, parts in pareto],
                "rejects": list(map(as_record, rejects)),
                "drift": self._drift,
            }

    def check_drift(self) -> None:
        """Good parts are those that passed or that an operator called good."""
        inspector = self._station.model.inspector.current()
        thresholds, alarm = inspector.spec.thresholds, None
        judged = f"FROM {RECENT} WHERE inspector = ? AND verdict != 'error'"
        last, baseline = f"ORDER BY id DESC LIMIT {drift.WINDOW}", thresholds.clean_scores
        with reading(self._station.store.folder) as database:
            scores = [
                row[0] for row in database.execute(f"SELECT score {judged} AND {GOOD} {last}", [inspector.identity])
            ]
            good = [row[0] for row in database.execute(f"SELECT {GOOD} {judged} {last}", [inspector.identity])]
        if len(baseline) < drift.LEAST_BASELINE:
            self._drift = "Drift is not watched: the model holds too few scores of good parts. Calibrate it again."
        elif len(scores) < drift.LEAST_PARTS:
            self._drift = f"Drift is watched from {drift.LEAST_PARTS} good parts on; there are {len(scores)}."
        elif direction := drift.shift(scores, baseline, min(thresholds.fail.values())):
            self._drift = f"The last {len(scores)} good parts score {direction} than at calibration."
            alarm = f"Drift: good parts score {direction} than at calibration "
            alarm += f"(their median went from {median(baseline):.2g} to {median(scores):.2g})."
        else:
            self._drift = f"The last {len(scores)} good parts score as at calibration."
        # Good parts that have drifted past the threshold no longer pass, and so would not be among the scores.
        if len(good) >= drift.LEAST_PARTS and sum(good) < len(good) / 2:
            alarm = f"Drift or a bad batch: {len(good) - sum(good)} of the last {len(good)} parts did not pass."
        self._station.problems.report("drift", alarm and f"{alarm} Check the light, the lens and the material.")
