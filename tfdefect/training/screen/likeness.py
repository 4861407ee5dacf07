"""Groups of images that may show one part, so that no image is scored by what was learnt from its twin."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from tfdefect.training.screen.features import Features

GROUP_SIZE, FEWEST_GROUPS = 6, 20
CELLS = 4


def group_images(features: Features) -> dict[str, str]:
    """A group for each training image's digest: its part if `--group-by` names one, else a cluster of look-alikes."""
    groups: dict[str, str] = {}
    looks: dict[bool, dict[str, np.ndarray]] = {}
    for frame, maps in zip(features.frames, features.maps, strict=True):
        sample = frame.sample
        if sample.split == "train" and sample.part:
            groups[sample.digest] = f"part {sample.part}"
        elif sample.split == "train" and not frame.variant:
            looks.setdefault(bool(sample.defects), {}).setdefault(sample.digest, maps[-1])
    for defective, own in looks.items():
        count = max(len(own) // GROUP_SIZE, FEWEST_GROUPS)
        clusters = np.arange(len(own))
        if len(own) > count:
            clusters = fcluster(linkage(np.stack([_layout(each) for each in own.values()]), "ward"), count, "maxclust")
        groups |= {digest: f"{defective} {cluster}" for digest, cluster in zip(own, clusters, strict=True)}
    return groups


def _layout(cells: np.ndarray) -> np.ndarray:
    bands = np.array_split(cells.astype(np.float32), min(CELLS, len(cells)))
    return np.concatenate(
        [part.mean((0, 1)) for band in bands for part in np.array_split(band, min(CELLS, band.shape[1]), 1)]
    )


def deal_folds(features: Features, groups: dict[str, str], count: int) -> dict[str, int]:
    """A fold for each digest. Groups stay whole, and each class is spread over the folds as evenly as they allow."""
    members: dict[str, dict[str, str]] = {}
    for frame in features.frames:
        if frame.sample.digest in groups:
            members.setdefault(groups[frame.sample.digest], {})[frame.sample.digest] = "".join(frame.sample.labels[:1])
    dealt: dict[str, np.ndarray] = {}
    folds, defects = dict[str, int](), np.zeros(count)
    for own in sorted(members.values(), key=len, reverse=True):
        label = max(own.values())
        sizes = dealt.setdefault(label, np.zeros(count))
        fold = int(np.lexsort((defects, sizes))[0])
        sizes[fold] += len(own)
        defects[fold] += len(own) * bool(label)
        folds |= dict.fromkeys(own, fold)
    return folds
