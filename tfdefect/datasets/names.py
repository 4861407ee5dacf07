"""What the words in folder, file and class names usually mean."""

import difflib
import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise

from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.sample import Split

SPLITS: dict[str, Split] = {
    **dict.fromkeys(["train", "training", "trainval", "trainset", "训练集"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "valset", "dev", "验证集"], "val"),
    **dict.fromkeys(["test", "testing", "testset", "测试集"], "test"),
}
MASK_WORD = re.compile(
    "masks?|labels?|lables?|lab|annotations?|annos?|annot|anns?|gts?|groundtruths?|truths?|segs?|segmentations?|targets?"
)
_PHOTO_WORD = re.compile("images?|imgs?|photos?|pictures?|pics?|图片")
_PLAIN_WORD = re.compile(
    _PHOTO_WORD.pattern + "|jpe?g|png|bmp|tiff?|xmls?|jsons?|txts?|data|dataset|sets?|dir|raw|ground"
)
_CLEAN_ALONE = re.compile("normal|clean|pass|passed|negative|background|intact")
"""These mean clean only as a whole name: `normal_crack` beside `deep_crack` is a defect."""
_CLEAN = re.compile(
    "good|goodparts?|ok|okay|free|flawless|uncracked"
    "|(no|non|not|without)(defect|fault|crack|anomaly|damage)(s|ive|y|ed)?|(defect|fault)(free|less)"
    "|良品|正常|合格|无缺陷|无瑕疵"
)
_TWO_MEANINGS = {"normal", "free", "negative", "background"}
_DEFECTIVE = re.compile("defect(s|ive)?|def|bad|ng|nok|notok|anomal(y|ies|ous)|abnormal|fail|faulty|positive|不良品?")
_DEFECT_KIND = re.compile("(scratch|crack|dent|stain|pit|hole|burr|rust|reject|damage|inclusion)(e?s|e?d)?|broken")
_NEVER_SHARED = {"no", "non", "not", "defect", "defective", "free"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def class_key(name: str) -> str:
    """Equal for names that differ only in case or spacing."""
    return re.sub(r"[\s_\-]+", "", fold(name)) or name


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`NODefect_images2` gives no, defect, images and 2."""
    return tuple(word.casefold() for word in _WORD.findall(unicodedata.normalize("NFC", name)))


@lru_cache(maxsize=4096)
def own_words(name: str) -> tuple[str, ...]:
    """The words of a folder's name that say more than "images", "labels" or "train"."""
    name = re.sub(r"(?i)(?<=segmentation)[\W_]*class", "", name)
    rest = [word for word in words(name) if not (word in SPLITS or _PLAIN_WORD.fullmatch(word) or is_mask_word(word))]
    return () if named_split(name) and all(map(str.isdigit, rest)) else tuple(rest)


def is_mask_word(word: str) -> bool:
    return MASK_WORD.fullmatch(word) is not None


def resembles_mask_word(name: str) -> bool:
    """`GroundThruth`, `maks` or `anotations`."""
    usual = ("groundtruth", "masks", "labels", "annotations", "segmentations")
    return bool(difflib.get_close_matches("".join(words(name)), usual, 1, 0.75))


def numbers(name: str) -> tuple[int, ...]:
    return tuple(int(word) for word in words(name) if word.isdecimal())


def named_split(name: str) -> Split | None:
    return next((SPLITS[word] for word in words(name) if word in SPLITS), None)


def means_defective(name: str) -> bool:
    """Whether a name says that there is a defect, but not which."""
    return _DEFECTIVE.fullmatch("".join(own_words(name))) is not None


def hints_at_defects(name: str) -> bool:
    """Whether any word of a name speaks of a defect, and the name does not deny it."""
    own = own_words(name)
    denied = any(_CLEAN.fullmatch(first + second) for first, second in pairwise(own))
    return not denied and any(_DEFECTIVE.fullmatch(word) or _DEFECT_KIND.fullmatch(word) for word in own)


def is_defect(name: str, options: DataOptions) -> bool:
    return hints_at_defects(name) or class_key(name) in map(class_key, options.defect_class)


def is_part_of_set(name: str) -> bool:
    """Whether a folder is called `images`, `JPEGImages`, `train2017` or the like, as within a labelled set."""
    return not own_words(name) and any(word in SPLITS or _PHOTO_WORD.fullmatch(word) for word in words(name))


def clean_names(names: Collection[str], options: DataOptions) -> set[str]:
    """Those of some rival names that mean "no defect". Words that all share do not count: `ok_front`, `def_front`."""
    shared = set.intersection(*(set(own_words(name)) for name in names)) - _NEVER_SHARED if len(names) > 1 else set()
    chosen, refused = set(map(class_key, options.clean_class)), set(map(class_key, options.defect_class))

    def is_clean(name: str) -> bool:
        own = [word for word in own_words(name) if not word.isdigit()]
        whole, distinct = "".join(own), "".join(word for word in own if word not in shared)
        qualifies = distinct == "free" and own[-1] != "free"  # `MT_Free` is clean, and a `free_edge` is an edge
        usual = (
            _CLEAN_ALONE.fullmatch(whole) or _CLEAN.fullmatch(whole) or (_CLEAN.fullmatch(distinct) and not qualifies)
        )
        return (bool(usual) and class_key(name) not in refused) or class_key(name) in chosen

    return set(filter(is_clean, names))


def check_clean_names(clean: Collection[str], options: DataOptions) -> None:
    """Beside `good`, a class called `normal` may be a grade of defect, and `free` or `background` a place."""
    for name in _unsettled(clean, options):
        if others := [other for other in sorted(clean) if _meaning(other) != _meaning(name)]:
            raise either_way(name, f"{others[0]} means no defect")


def check_among_defects(clean: Collection[str], above: str, options: DataOptions) -> None:
    """The same holds within a folder such as `crack` or `NG`."""
    for name in _unsettled(clean, options):
        raise either_way(name, f"{name} lies in the folder {above}")


def either_way(name: str, cause: str) -> TfdefectError:
    return TfdefectError(
        f"{cause}, so {name} may be either a defect or more good parts. "
        f"Say which, with --defect-class {name} or --clean-class {name}."
    )


def has_two_meanings(name: str) -> bool:
    return _meaning(name) in _TWO_MEANINGS


def _meaning(name: str) -> str:
    return "".join(word for word in own_words(name) if not word.isdigit())


def _unsettled(clean: Collection[str], options: DataOptions) -> list[str]:
    chosen = set(map(class_key, options.clean_class))
    return [name for name in sorted(clean) if has_two_meanings(name) and class_key(name) not in chosen]


def find_pattern(pattern: str, option: str, *texts: str) -> str | None:
    """What a user's regular expression, or its groups, match in the first text that it matches."""
    try:
        match = next(filter(None, (re.search(pattern, text) for text in texts)), None)
    except re.error as error:
        raise TfdefectError(f"{option} {pattern!r} is not a regular expression: {error}.") from error
    return ("_".join(filter(None, match.groups())) or match.group() or None) if match else None
