"""What inspecting one image gives."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from tfdefect.core.defects import Defect, Mask
from tfdefect.core.terminal import printable
from tfdefect.inspection.rules.measure import Size
from tfdefect.tasks.findings import Findings

Verdict = Literal["pass", "fail", "review", "error"]
Effect = Literal["fail", "review", "tolerated", "weak"]
"""What a defect does to its part. A weak one is under its threshold, and listed only on request."""
COLUMNS_AT_ONCE = 256
SPECK = 16
"""A noisy frame can give thousands of masks of up to this many pixels, in only a few shapes."""


@dataclass(frozen=True, slots=True)
class Result:
    image: str
    verdict: Verdict
    reasons: tuple[str, ...]
    inspector: str
    """A hash of the weights, thresholds and rules that gave the verdict."""
    defects: tuple[Defect, ...] = ()
    """The defects that reach a threshold, and weaker ones if a least score was asked for. The guard's are last."""
    findings: Findings | None = None
    """None if the verdict is `error`."""
    pixel: tuple[float, float] | None = None
    """A pixel's sides in millimetres, x first, if the rules give them."""
    effects: tuple[Effect, ...] = ()
    """One for each of `defects`."""
    guard_regions: int = 0
    """How many of `defects` are the guard's."""
    guard_only: bool = False
    """Whether the part would have passed but for the guard."""

    @property
    def known(self) -> tuple[Defect, ...]:
        """The defects of the model's own classes, even of one named "unknown"."""
        return self.defects[: len(self.defects) - self.guard_regions]

    @property
    def unknown(self) -> tuple[Defect, ...]:
        return self.defects[len(self.defects) - self.guard_regions :]

    def as_json(self) -> dict[str, Any]:
        """The line that `tfdefect predict --json` prints."""
        findings = self.findings
        line: dict[str, Any] = {
            "image": self.image,
            "width": findings and findings.width,
            "height": findings and findings.height,
            "verdict": self.verdict,
            "score": findings and rounded(findings.score),
            "reasons": list(self.reasons),
            "inspector": self.inspector,
            "defects": [self._defect(defect, findings) for defect in self.defects] if findings else [],
        }
        for entry, effect in zip(line["defects"], self.effects, strict=False):
            entry["effect"] = effect
        for entry in line["defects"][len(self.known) :]:
            entry["guard"] = True
        if self.guard_only:
            line["guard_only"] = True
        if findings and findings.class_scores:
            line["label"] = self.label
            line["class_scores"] = {label: rounded(score) for label, score in findings.class_scores.items()}
        return line

    def as_text(self) -> str:
        """The image and the reasons on one line, with nothing in it that a terminal would obey."""
        details = "; ".join(self.reasons)
        if self.verdict == "pass":
            found: dict[Effect, Counter[str]] = {"tolerated": Counter(), "weak": Counter()}
            for defect, effect in zip(self.defects, self.effects, strict=False):
                found[effect][defect.label] += 1
            details = "; ".join(
                f"{effect}: " + ", ".join(f"{count} {label}" for label, count in tally.items())
                for effect, tally in found.items()
                if tally
            )
        return printable(f"{self.image}  {details}".rstrip())

    @property
    def label(self) -> str | None:
        """A classifier's likeliest class, or None if that is the clean one."""
        scores = self.findings.class_scores if self.findings else {}
        top = max(scores, key=scores.__getitem__, default=None)
        return top if top is not None and scores[top] >= 1 - sum(scores.values()) else None

    def _defect(self, defect: Defect, findings: Findings) -> dict[str, Any]:
        entry: dict[str, Any] = {"label": defect.label, "score": rounded(defect.score)}
        if defect.box is not None:
            entry["box"] = [round(edge, 2) for edge in defect.box]
        if defect.mask is not None:
            mask = defect.mask
            shape = Mask(0, 0, mask.width, mask.height, mask.area, mask.packed)
            entry |= (_speck_sizes if mask.area <= SPECK else _sizes)(shape, self.pixel)
            size = [findings.height, findings.width]
            entry["mask"] = {"size": size, "counts": coco_counts(defect.mask, *size)}
        return entry


def _sizes(mask: Mask, pixel: tuple[float, float] | None) -> dict[str, float]:
    size = Size(mask)
    sizes = {"area_px": mask.area, "length_px": round(size.length, 1), "width_px": round(size.width, 1)}
    if pixel:
        size = Size(mask, pixel)
        sizes |= {"area_mm2": rounded(size.area), "length_mm": rounded(size.length), "width_mm": rounded(size.width)}
    return sizes


_speck_sizes = lru_cache(maxsize=4096)(_sizes)


def rounded(value: float) -> float:
    return float(f"{value:.6g}")


def coco_counts(mask: Mask, height: int, width: int) -> str:
    """COCO's compressed run lengths. The library finds runs only in a whole image: 180 times as slow at 4000×3000."""
    from faster_coco_eval.core.mask import frPyObjects

    pixels, edges = mask.pixels, [np.zeros(0, np.int64)]
    for start in range(0, mask.width, COLUMNS_AT_ONCE):
        column, row = np.diff(pixels[:, start : start + COLUMNS_AT_ONCE].T, prepend=False, append=False).nonzero()
        edges.append((mask.x + start + column).astype(np.int64) * height + mask.y + row)
    # A run that goes on from the foot of one column into the head of the next has no edge there.
    places, times = np.unique(np.concatenate(edges), return_counts=True)
    counts = np.diff(places[(times == 1) & (places < height * width)], prepend=0, append=height * width)
    return frPyObjects({"size": [height, width], "counts": counts.tolist()}, height, width)["counts"].decode()
