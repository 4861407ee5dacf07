"""Thresholds and rules turn findings into a verdict with reasons."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable

import msgspec

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect
from tfdefect.core.errors import TfdefectError
from tfdefect.inspection.result import Result, Verdict
from tfdefect.inspection.rules.measure import Size
from tfdefect.inspection.rules.rule_file import ClassRule, Rules
from tfdefect.tasks.findings import Findings

NO_RULE = ClassRule()
MOST_REASONS = 10


def counts(defect: Defect, rules: Rules) -> bool:
    """Whether the rules take notice of a candidate at all, whatever its score."""
    return not rules.classes.get(defect.label, NO_RULE).ignore and (not rules.regions or rules.regions.touch(defect))


def able_to_fail(findings: Findings, rules: Rules | None) -> tuple[Defect, ...]:
    """The candidates that fail the part if their class's threshold is at or below their score, strongest first.

    Under `max_count = n` these are a class's candidates after its n strongest. A class with `min_score` keeps that
    threshold whatever is calibrated, so its weaker candidates are left out.
    """
    if rules is None:
        return findings.defects
    able, seen = [], Counter[str]()
    for defect in findings.defects:
        rule = rules.classes.get(defect.label, NO_RULE)
        if defect.score >= (rule.min_score or 0) and counts(defect, rules):
            seen[defect.label] += 1
            unlimited = rule.max_count is None and not rule.size_limits()
            surplus = rule.max_count is not None and seen[defect.label] > rule.max_count
            if unlimited or surplus or _excess(defect, rule, rules):
                able.append(defect)
    return tuple(able)


def _above(value: float, limit: float) -> str:
    """A value with just enough decimals to show that it is past the limit."""
    first = max(1, 1 - math.floor(math.log10(value)))
    return next((f"{round(value, n):.12g}" for n in range(first, 10) if round(value, n) > limit), repr(value))


def _excess(defect: Defect, rule: ClassRule, rules: Rules) -> str | None:
    """The first size limit that a defect breaks, in words."""
    if defect.mask is not None:
        for quantity, unit, limit in rule.size_limits():
            value = getattr(Size(defect.mask, rules.pixel if unit != "px" and rules.pixel else (1, 1)), quantity)
            if value > limit * (1 + 1e-6):  # 20 pixels of 0.1 mm are not more than 2 mm
                name = defect.label if quantity == "length" else f"{defect.label} {quantity}"
                return f"{name} {_above(value, limit)} {unit} > {limit:.12g} {unit}"
    return None


def _brief(reasons: Iterable[str]) -> tuple[str, ...]:
    distinct = list(dict.fromkeys(reasons))
    more = len(distinct) - MOST_REASONS
    return (*distinct[:MOST_REASONS], f"and {more} more") if more > 1 else tuple(distinct)


class Judge:
    def __init__(self, spec: Spec, rules: Rules) -> None:
        rules.check(spec)
        self.spec, self.rules = spec, rules
        self.fail: dict[str, float] = {}
        self.review: dict[str, float] = {}
        """Per class, the least score that has any effect."""
        for label in spec.classes:
            rule = rules.classes.get(label, NO_RULE)
            fixed = math.inf if rule.ignore else rule.min_score
            self.fail[label] = spec.thresholds.fail[label] if fixed is None else fixed
            band = spec.thresholds.review.get(label, 1.0) if fixed is None else fixed
            self.review[label] = min(band, self.fail[label]) if spec.knows_clean or rule.ignore else 0.0
        deciding = spec.weights, spec.input, spec.gate, spec.camera, self.fail, self.review, rules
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
        listed = [d for d in findings.defects if d.score >= self.review[d.label] or d.score >= least]
        listed = [defect for defect in listed if counts(defect, self.rules)]
        by_class: dict[str, list[Defect]] = {}
        for defect in listed:
            if defect.score >= self.review[defect.label]:
                by_class.setdefault(defect.label, []).append(defect)
        failures: list[str] = []
        queries: list[str] = []
        for label, defects in by_class.items():
            self._weigh(label, defects, failures, queries)
        # What the network finds in a frame unlike any it has seen cannot be trusted either way.
        verdict: Verdict = "review" if findings.doubts else "fail" if failures else "review" if queries else "pass"
        reasons = _brief([*findings.doubts, *failures, *queries])
        return Result(image, verdict, reasons, self.identity, tuple(listed), findings, self.rules.pixel)

    def _weigh(self, label: str, defects: list[Defect], failures: list[str], queries: list[str]) -> None:
        """Add the reasons to fail and to review that one class's defects give, strongest first."""
        rule, threshold = self.rules.classes.get(label, NO_RULE), self.fail[label]
        sure = sum(defect.score >= threshold for defect in defects)
        if rule.max_count is not None:
            if sure > rule.max_count:
                failures.append(f"{label} count {sure} > {rule.max_count}")
            elif len(defects) > rule.max_count:
                queries.append(f"possible {label} count {len(defects)} > {rule.max_count}")
        if rule.size_limits():
            for index, defect in enumerate(defects):
                if defect.mask is None or not defect.mask.area:
                    queries.append(f"{label} score {defect.score:.3g}, too faint to measure")
                elif excess := _excess(defect, rule, self.rules):
                    (failures if index < sure else queries).append(excess if index < sure else f"possible {excess}")
        elif rule.max_count is None:
            score = defects[0].score
            if sure:
                failures.append(f"{label} score {score:.3g} >= {threshold:.3g}" + (f" ({sure} found)" * (sure > 1)))
            else:
                queries.append(f"possible {label}, score {score:.3g} < {threshold:.3g}")
