"""What a user may say about their input, and the error for input that cannot be read."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo


class Unreadable(ValueError):
    """The input as a whole cannot be read. The message names the cause, and the flag that settles it."""


@dataclass(frozen=True, slots=True)
class Options:
    """The flags of the same names. A column is given by its name, a glob pattern or its number from 1."""

    time: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    stream: tuple[str, ...] = ()
    time_format: str | None = None
    timezone: str | None = None
    missing: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}")
        if self.timezone is not None:
            try:
                ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError):
                raise ValueError(
                    f"--timezone must be a name such as Europe/Berlin or UTC, not {self.timezone!r}"
                ) from None
