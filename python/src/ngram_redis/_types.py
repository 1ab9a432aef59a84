"""The types that the package's parts share, and how Python values go to and from the wire."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar

T = TypeVar("T")
if TYPE_CHECKING:
    import typing_extensions

    V = typing_extensions.TypeVar("V", default=int)
else:
    V = TypeVar("V")

Text = str | bytes
Duration = float | timedelta
Moment = float | datetime
Command = tuple[Any, ...]

# An operation with no I/O in it. It yields the commands of one round trip, and is sent their replies or thrown the
# gravest error. Both kinds of table run the same plans. A command goes to the node of its first argument, except:
#   ("ON", node, *command)   goes to that node of a cluster, or with None to a lone server
#   ("PAUSE", seconds)       waits, as a round of its own. A round of no commands only lets other asyncio tasks run
#   ("REFRESH",)             has a cluster's client learn its nodes anew, as a round of its own
Plan = Generator[list[Command], list[Any], T]


class Unchecked(list[Command]):
    """A round whose errors are sent to the plan among its replies."""


# Told the name of a stage, how many entries it has done, and how many it has in all if that is known.
Progress = Callable[[str, int, int | None], object]


class ModelScoring(TypedDict, total=False):
    """`start` and `end` say whether a text starts a sentence and ends one; both are true unless given.

    `mix` gives more models their weights, each by its table or its name. This model has the weight that is left.
    """

    start: bool
    end: bool
    mix: Mapping[Any, float] | None


class Scoring(ModelScoring, total=False):
    """A model's options, and those of Stupid Backoff for any other table."""

    order: int | None
    alpha: float | None
    total: float | None
    unseen: float | None


class Decoding(Scoring, total=False):
    """How many texts to find, how many hypotheses to keep at each step, and the text that comes before."""

    nbest: int | None
    beam: int | None
    context: Text | None


class Decoded(NamedTuple):
    """A text that `decode` found, with its score."""

    text: str
    log10: float


class TokenScore(NamedTuple):
    """One token of a scored text. `order` is that of the gram which matched, or 0 for an unseen token."""

    token: str
    log10: float
    order: int


class Discovery(NamedTuple):
    """A word or phrase that `discover` found. The three measures are in bits."""

    gram: str
    count: int  # type: ignore[assignment]  # It hides tuple's method of that name.
    pmi: float
    left_entropy: float
    right_entropy: float


def to_bytes(text: Text) -> bytes:
    if isinstance(text, str):
        return text.encode("utf-8", "surrogateescape")
    if isinstance(text, bytes):
        return text
    raise TypeError(f"expected str or bytes, not {type(text).__name__}")


def to_str(data: bytes) -> str:
    """Lossless for any bytes: `to_bytes` gives them back."""
    return data.decode("utf-8", "surrogateescape")


def to_argument(value: object) -> object:
    """A value as redis-py can send it, which rules out NumPy's numbers."""
    if type(value) is int:
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value)
    return to_bytes(value) if isinstance(value, str) else value


def milliseconds(time: Duration | Moment) -> int:
    if isinstance(time, timedelta):
        time = time.total_seconds()
    elif isinstance(time, datetime):
        time = time.timestamp()
    return round(time * 1000)


def options(**settings: object) -> list[object]:
    """`top=3, nx=True, xx=False, min=None` as `TOP 3 NX`."""
    words: list[object] = []
    for name, value in settings.items():
        if value is True:
            words.append(name.upper())
        elif value is not None and value is not False:
            words += [name.upper(), to_argument(value)]
    return words


def several(texts: Iterable[Text]) -> Iterator[bytes]:
    """Encodes each text."""
    return map(to_bytes, not_one(texts))


def not_one(texts: Iterable[Text]) -> Iterable[Text]:
    """One string in place of a list would silently be taken a character at a time."""
    if isinstance(texts, str | bytes):
        raise TypeError("expected several strings, such as a list, not one string")
    return texts


def pause(seconds: float) -> list[Command]:
    return [("PAUSE", seconds)]


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def pairs(flat: list[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(flat[::2], flat[1::2], strict=True)
