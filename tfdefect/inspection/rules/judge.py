"""Thresholds and rules turn findings into a verdict with reasons."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect, box_nesting
from tfdefect.core.errors import TfdefectError
from tfdefect.inspection.result import Effect, Result, Verdict
from tfdefect.inspection.rules.breaches import breaches, by_class, counts, identity
from tfdefect.inspection.rules.rule_file import ClassRule, Rules
from tfdefect.tasks.findings import Findings

MOST_REASONS = 10
ON_A_DEFECT = 0.25
"""The guard's region lies on a defect if their boxes share this much of the smaller one."""
CUT_OFF = "the network found more defects than it can report"
GRAVITY: dict[Effect, int] = {"weak": 0, "tolerated": 1, "review": 2, "fail": 3}


@dataclass
class _Case:
    """The defects to list, each with its effect, and the reasons that they give."""

    listed: list[tuple[Defect, Effect]] = field(default_factory=list)
    reasons: dict[Effect, list[str]] = field(default_factory=lambda: {"fail": [], "review": []})


class Judge:
    def __init__(self, spec: Spec, rules: Rules) -> None:
        rules.check(spec)
        self.spec, self.rules = spec, rules
        self.fail: dict[str, float] = {}
        self.review: dict[str, float] = {}
        """Per class, the least score that has any effect."""
        for label in spec.classes:
            rule = rules.of(label)
            self.fail[label] = rule.threshold(spec.thresholds.fail[label])
            band = rule.threshold(spec.thresholds.review.get(label, 1.0))
            self.review[label] = min(band, self.fail[label]) if spec.knows_clean or rule.ignore else 0.0
        self.guard = math.inf if spec.guard is None else rules.guard.threshold(spec.guard)
        deciding = spec.weights, spec.input, spec.gate, spec.guard, spec.camera, self.fail, self.review, rules
        self.identity = hashlib.sha256(msgspec.json.encode(deciding, order="deterministic")).hexdigest()[:16]

    def error(self, image: str, cause: Exception) -> Result:
        reason = str(cause) if isinstance(cause, TfdefectError) else f"{type(cause).__name__}: {cause}"
        return Result(image, "error", (reason,), self.identity)

    def __call__(self, findings: Findings, image: str, min_score: float | None) -> Result:
        if self.rules.regions:
            try:
                self.rules.regions.check_size(findings.width, findings.height)
            except TfdefectError as error:
                return self.error(image, error)
        least = math.inf if min_score is None else min_score
        known, guard = self._known(findings, least), _Case()
        if findings.unknown:
            failing = [defect for defect, effect in known.listed if effect == "fail"]
            regions = [each for each in findings.unknown if each.score >= min(self.guard, least)]
            regions = [each for each in regions if not _lies_on(each, failing)]
            self._weigh(guard, regions, self.rules.guard, self.guard if self.rules.guard.fail else math.inf, self.guard)
        failures, queries = (known.reasons[effect] + guard.reasons[effect] for effect in known.reasons)
        # What the network finds in a frame unlike any it has seen cannot be trusted either way.
        verdict: Verdict = "review" if findings.doubts else "fail" if failures else "review" if queries else "pass"
        listed = known.listed + guard.listed
        return Result(
            image,
            verdict,
            _brief([*findings.doubts, *failures, *queries]),
            self.identity,
            tuple(defect for defect, _ in listed),
            findings,
            self.rules.pixel,
            effects=tuple(effect for _, effect in listed),
            guard_regions=len(guard.listed),
            guard_only=verdict != "pass" and not findings.doubts and not any(known.reasons.values()),
        )

    def _known(self, findings: Findings, least: float) -> _Case:
        case = _Case()
        wanted = (each for each in findings.defects if each.score >= self.review[each.label] or each.score >= least)
        for label, defects in by_class(wanted).items():
            self._weigh(case, defects, self.rules.of(label), self.fail[label], self.review[label])
        case.listed.sort(key=lambda pair: -pair[0].score)
        if findings.cut_off and findings.cut_off >= min(self.review.values()):
            case.reasons["review"].append(CUT_OFF)
        return case

    def _weigh(self, case: _Case, defects: list[Defect], rule: ClassRule, fail: float, review: float) -> None:
        """Add one class's candidates, or the guard's, which come strongest first."""
        defects = [defect for defect in defects if counts(defect, rule, self.rules)]
        reached = [defect for defect in defects if defect.score >= review]
        effects: dict[int, Effect] = {id(defect): "tolerated" for defect in reached}
        said: set[str] = set()
        for defect, kind, words in breaches(reached, rule, self.rules):
            effect: Effect = "fail" if defect.score >= fail and kind != "unmeasured" else "review"
            blamed = [defect]
            if kind in ("found", "count"):  # the first breach speaks for the whole class
                if kind not in said:
                    blamed = [each for each in reached if each.score >= fail or effect == "review"]
                    case.reasons[effect].append(self._class_reason(blamed, rule, fail, review))
                said.add(kind)
            elif kind == "size":
                case.reasons[effect].append(f"{'possible ' * (defect.score < fail < math.inf)}{defect.label} {words}")
            else:
                case.reasons[effect].append(f"{defect.label} {words}")
            effects |= {id(each): effect for each in blamed if effects[id(each)] != "fail"}
        shown: dict[object, tuple[Defect, Effect]] = {}
        for defect in defects:  # of several reports of one defect, the gravest
            effect = effects.get(id(defect), "weak")
            if GRAVITY[effect] > GRAVITY[shown.setdefault(identity(defect), (defect, effect))[1]]:
                shown[identity(defect)] = defect, effect
        case.listed += shown.values()

    def _class_reason(self, blamed: list[Defect], rule: ClassRule, fail: float, review: float) -> str:
        label, score, count = blamed[0].label, blamed[0].score, len(set(map(identity, blamed)))
        possible = blamed[-1].score < fail < math.inf
        if rule.max_count is not None:
            return f"{'possible ' * possible}{label} count {count} > {rule.max_count}"
        if possible:
            return f"possible {label}, score {score:.3g} < {fail:.3g}"
        if rule is self.rules.guard:
            return f"{label}: unlike all that the model was shown, score {score:.3g} >= {review:.3g}"
        return f"{label} score {score:.3g} >= {fail:.3g}" + (f" ({count} found)" * (count > 1))


def _lies_on(region: Defect, defects: Sequence[Defect]) -> bool:
    """A classifier's defect has no box, so it may be anywhere."""
    boxes = [defect.box for defect in defects if defect.box]
    if len(boxes) < len(defects):
        return True
    return bool(boxes and region.box and box_nesting(np.array([region.box]), np.array(boxes)).max() >= ON_A_DEFECT)


def _brief(reasons: Iterable[str]) -> tuple[str, ...]:
    distinct = list(dict.fromkeys(reasons))
    more = len(distinct) - MOST_REASONS
    return (*distinct[:MOST_REASONS], f"and {more} more") if more > 1 else tuple(distinct)
