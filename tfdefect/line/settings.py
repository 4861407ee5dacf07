"""How a service is set up."""

import ipaddress
import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from tfdefect.core.errors import TfdefectError

TOKEN = re.compile(r"[!-~]{16,}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    """0 takes any free port."""
    token: str | None = field(default=None, repr=False)
    rules: Path | str | None = None
    watch: Path | str | None = None
    records: Path | str = "records"
    mqtt: str | None = field(default=None, repr=False)
    keep_gb: float = 5.0
    """The most that the kept images may fill."""
    keep_passes: int = 100
    """One passed part's image in this many is kept; 0 keeps none."""
    max_mb: float = 64.0
    """The largest image file, posted or dropped."""
    deadline: float = 10.0
    """Seconds after which a request is answered with `error`."""
    patience: float = 10.0
    """Seconds for which an unreadable file must stay unchanged before it is `error`."""
    threads: int | None = None

    def __post_init__(self) -> None:
        for name in "max_mb", "deadline", "patience", "keep_gb", "keep_passes":
            value, least = getattr(self, name), "0 or more" if name.startswith("keep") else "above 0"
            if not (0 < value < math.inf or (value == 0 and name.startswith("keep"))):
                raise TfdefectError(f"{name} must be a number that is {least}; got {value}.")
        if self.token is None and not is_loopback(self.host):
            raise TfdefectError(
                f"Other machines could reach the address {self.host!r}, so it needs a token. "
                "Set TFDEFECT_TOKEN to 16 or more random characters."
            )
        if self.token is not None and not TOKEN.fullmatch(self.token):
            raise TfdefectError("The token must be 16 or more ASCII characters, with no spaces.")
        if self.watch is not None:
            if not Path(self.watch).is_dir():
                raise TfdefectError(f"There is no folder {self.watch} to watch.")
            watched, records = Path(self.watch).resolve(), Path(self.records).resolve()
            if records.is_relative_to(watched) or watched.is_relative_to(records / "images"):
                raise TfdefectError(
                    f"The images kept in {self.records} would be judged again, since {self.watch} is watched. "
                    "Give --records a folder elsewhere."
                )

    @property
    def max_bytes(self) -> int:
        return int(self.max_mb * 1e6)
