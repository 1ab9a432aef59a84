"""The model and its chunks, written a second time from docs/model.md and docs/chunk-format.md."""

import functools
import itertools
import math
import struct
from collections import Counter, defaultdict
from fractions import Fraction

from module.formats import TOKENS, seal_chunk, varint

MARKERS = {"words": ("<s>", "</s>"), "chars": ("\x02", "\x03")}


def split(tokens, text):
    return text.split() if tokens == "words" else [char for char in text if char not in " \t\n\v\f\r"]


class Reference:
    def __init__(self, tokens, order, texts):
        self.tokens, self.order = tokens, order
        self.start, self.end = MARKERS[tokens]
        self.counts = Counter()
        for text in texts:
            sentence = (self.start, *split(tokens, text), self.end)
            for n in range(1, order + 1):
                self.counts.update(sentence[at : at + n] for at in range(len(sentence) - n + 1))

        seen_before = Counter(gram[1:] for gram in self.counts)
        self.adjusted = {
            gram: count if len(gram) == order or gram[0] == self.start else seen_before[gram]
            for gram, count in self.counts.items()
            if gram != (self.start,)
        }
        self.following = defaultdict(list)
        for gram, adjusted in self.adjusted.items():
            self.following[gram[:-1]].append(adjusted)
        self.vocabulary = sorted({gram[0] for gram in self.adjusted if len(gram) == 1} - {self.end})
        self.discounts = {n: self._discounts(n) for n in range(1, order + 1)}
        self._context = functools.cache(self._context)

    def _discounts(self, order):
        t = Counter(adjusted for gram, adjusted in self.adjusted.items() if len(gram) == order)
        if t[1] and t[2] and t[3]:
            y = Fraction(t[1], t[1] + 2 * t[2])
            found = [k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3)]
            if all(0 <= discount <= k for k, discount in enumerate(found, 1)):
                return [0, *map(float, found)]
        return [0, 0.5, 1, 1.5]

    def _context(self, context):
        following, discounts = self.following.get(context, []), self.discounts[len(context) + 1]
        return sum(following), sum(discounts[min(adjusted, 3)] for adjusted in following)

    def probability(self, gram):
        lower = self.probability(gram[1:]) if len(gram) > 1 else 1 / (len(self.vocabulary) + 2)
        total, freed = self._context(gram[:-1])
        adjusted = self.adjusted.get(gram, 0)
        kept = adjusted - self.discounts[len(gram)][min(adjusted, 3)]
        return (kept + freed * lower) / total if total else lower

    def score(self, text, start=True, end=True):
        """Each token, its log10 probability, and the order of the longest known gram that ends with it."""
        sentence = (*[self.start] * start, *split(self.tokens, text), *[self.end] * end)
        grams = [sentence[max(0, at + 1 - self.order) : at + 1] for at in range(start, len(sentence))]
        return [
            (gram[-1], math.log10(self.probability(gram)), sum(gram[n:] in self.counts for n in range(len(gram))))
            for gram in grams
        ]

    def joined(self, gram):
        return (" " if self.tokens == "words" else "").join(gram).encode()

    def plain_counts(self):
        return {self.joined(gram): count for gram, count in self.counts.items()}

    def numbers(self):
        """The six numbers of each gram's record."""

        def of(gram):
            following = self.following.get(gram, [1])
            classes = Counter(min(adjusted, 3) for adjusted in following)
            surplus = sum(max(adjusted - 3, 0) for adjusted in following)
            return self.counts[gram], self.adjusted.get(gram, 0), classes[1], classes[2], classes[3], surplus

        return {self.joined(gram): of(gram) for gram in self.counts}


def _short_states():
    for count, adjusted, total, once, twice in itertools.product(range(6), repeat=5):
        rest = total - once - 2 * twice
        if 1 <= adjusted <= count and 1 <= total <= count and (rest == 0 or rest >= 3):
            yield count, adjusted, once, twice, int(rest > 0), max(rest - 3, 0)


SHORT_RECORDS = {numbers: bytes([byte]) for byte, numbers in enumerate(_short_states(), 1)}


def record(numbers):
    width = max(numbers).bit_length()
    packed = sum(number << index * width for index, number in enumerate(numbers))
    return SHORT_RECORDS.get(numbers) or bytes([0xC0 + width]) + packed.to_bytes(math.ceil(6 * width / 8), "little")


def model_chunk(tokens, order, numbers):
    parts, previous = [b"NG" + struct.pack("<BBBBBH", 2, 0, TOKENS[tokens], 0, order, len(numbers))], b""
    for gram in sorted(numbers):
        shared = max(n for n in range(len(previous) + 1) if gram.startswith(previous[:n]))
        parts += [varint(shared), varint((len(gram) - shared) * 2), gram[shared:], record(numbers[gram])]
        previous = gram
    return seal_chunk(b"".join(parts))
