"""Noticing that the names of images which look alike share a token, as the photos of one part do."""

import re
from collections import defaultdict

import numpy as np

from tfdefect.datasets.sample import Sample

LEAST_PARTS = 6
MOST_TOKENS = 8
QUERIES, CANDIDATES = 200, 5000
_GAP, _TOKEN = "[_. -]+", "[^_. -]+"


def suggest_grouping(samples: list[Sample], fingerprints: list[np.ndarray]) -> str | None:
    """A note with a --group-by pattern, if images look most like others of their token, and splits divide them."""
    samples, fingerprints = samples[:CANDIDATES], fingerprints[:CANDIDATES]
    best: tuple[float, list[str], str] = (0.0, [], "")
    nearest: list[tuple[int, int]] = []
    for pattern in _patterns(samples):
        tokens = [match[1] if (match := re.search(pattern, sample.path.stem)) else "" for sample in samples]
        splits = defaultdict(set)
        for token, sample in zip(tokens, samples, strict=True):
            splits[token].add(sample.split)
        divided = [token for token, own in splits.items() if len(own) > 1 and re.search(r"\d", token)]
        if "" in splits or not LEAST_PARTS <= len(splits) <= len(samples) / 2:
            continue
        if len(splits) <= len({tuple(sample.labels) for sample in samples}):  # the token may be the class
            continue
        nearest = nearest or _nearest(fingerprints)
        share = float(np.mean([tokens[first] == tokens[second] for first, second in nearest]))
        chance = float(((np.unique(tokens, return_counts=True)[1] / len(tokens)) ** 2).sum())
        if share >= max(0.4, 3 * chance) and share - chance > best[0]:
            best = share - chance, divided if len(divided) >= len(splits) / 4 else [], pattern
    _, divided, pattern = best
    if not divided:
        return None
    return (
        f"Images whose names share a token such as {divided[0]} look alike, and {len(divided)} such groups lie in "
        f"several splits. If each is one part, scores will flatter the model: add --group-by '{pattern}'."
    )


def _patterns(samples: list[Sample]) -> list[str]:
    """For one token or two, counted from either end of a name, and for its first few."""
    count = min(MOST_TOKENS, *(len(re.findall(_TOKEN, sample.path.stem)) for sample in samples)) if samples else 0
    starts = [f"^({_TOKEN}(?:{_GAP}{_TOKEN}){{{more}}})" for more in range(2, count - 1)]
    found = []
    for skipped in range(count):
        for span in _TOKEN, _TOKEN + _GAP + _TOKEN:
            found.append(f"^(?:{_TOKEN}{_GAP}){{{skipped}}}({span})" if skipped else f"^({span})")
    for skipped in range(count):
        found.append(f"{_GAP}({_TOKEN})(?:{_GAP}{_TOKEN}){{{skipped}}}$" if skipped else f"{_GAP}({_TOKEN})$")
    return found + starts


def _nearest(fingerprints: list[np.ndarray]) -> list[tuple[int, int]]:
    """For a spread of the images, the other one whose fine detail is most alike."""
    vectors = np.stack(fingerprints).reshape(len(fingerprints), -1).astype(np.float32)
    vectors -= vectors.mean(0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    queries = np.random.default_rng(0).permutation(len(vectors))[:QUERIES]
    likeness = vectors[queries] @ vectors.T
    likeness[np.arange(len(queries)), queries] = -1
    return list(zip(queries.tolist(), likeness.argmax(1).tolist(), strict=True))
