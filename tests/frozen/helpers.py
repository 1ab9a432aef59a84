"""ARPA models in Python: read, made up, written and scored by the format's own definition."""

import math
import random
import struct
from dataclasses import dataclass

import kenlm
import pytest

from model.helpers import marker_options, token_scores
from model.reference import split
from module.formats import TOKENS, seal_chunk, varint

SPECIAL = {"<s>": b"\x02", "</s>": b"\x03", "<unk>": b"\xff"}
WORDS = ["獭", "水", "a", "b", "é", "😀", "<", "河", "狸", "鱼"]

TINY = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-2\t<unk>
-99\t<s>\t-0.5
-0.75\t</s>
-0.5\totter\t-0.25
-1\tswims\t-0.125

\\2-grams:
-0.1\t<s> otter
-0.2\totter swims
-0.3\tswims </s>

\\end\\
"""


@dataclass
class Arpa:
    order: int
    # Each gram, as a tuple of words, with its log10 probability and backoff.
    grams: dict

    @classmethod
    def parse(cls, text):
        grams, order = {}, 0
        for line in text.split("\\data\\")[1].split("\n"):
            fields = line.split()
            if line.endswith("-grams:"):
                order = int(line[1])
            elif order and len(fields) > 1:
                grams[tuple(fields[1 : order + 1])] = float(fields[0]), float([*fields, 0][order + 1])
        return cls(order, grams)

    @classmethod
    def made_up(cls, seed, order, words=WORDS, sentences=60, without=()):
        """Any numbers, on grams that have their contexts and may lack their suffixes. Some hold <unk>."""
        rng = random.Random(seed)
        inner = [*words, *["<unk>"] * (seed % 2)]
        grams = {(word,) for word in [*words, *SPECIAL]}
        for _ in range(sentences):
            sentence = ("<s>", *rng.choices(inner, k=rng.randrange(9)), "</s>")
            for start in range(len(sentence)):
                grams |= {sentence[start : start + n] for n in range(1, rng.randint(1, order) + 1)}

        def weights(gram):
            has_backoff = len(gram) < order and gram[-1] != "</s>" and rng.random() < 0.8
            return round(-rng.expovariate(0.5), 7), round(rng.uniform(-1.5, 0.3), 7) * has_backoff

        return cls(order, {gram: weights(gram) for gram in sorted(grams) if not set(gram) & set(without)})

    def text(self):
        sections = [[gram for gram in self.grams if len(gram) == n] for n in range(1, self.order + 1)]
        lines = ["\\data\\", *(f"ngram {n}={len(grams)}" for n, grams in enumerate(sections, 1))]
        for n, grams in enumerate(sections, 1):
            lines += ["", f"\\{n}-grams:"]
            for gram in grams:
                log10, backoff = self.grams[gram]
                lines.append(f"{log10}\t{' '.join(gram)}" + f"\t{backoff}" * (backoff != 0))
        return "\n".join([*lines, "", "\\end\\", ""])

    def log10(self, gram):
        """The score of a gram's last word, and the order of the gram that gave it."""
        if gram in self.grams or len(gram) == 1:
            return self.grams.get(gram, (-100, 0))[0], len(gram) * (gram[-1] != "<unk>")
        lower, order = self.log10(gram[1:])
        return lower + self.grams.get(gram[:-1], (0, 0))[1], order

    def score(self, words, start=True, end=True):
        sentence = [*["<s>"] * start, *words, *["</s>"] * end]
        sentence = tuple(word if (word,) in self.grams else "<unk>" for word in sentence)
        found = [self.log10(sentence[max(0, at + 1 - self.order) : at + 1]) for at in range(start, len(sentence))]
        return [
            (log10, order * (word != "<unk>")) for (log10, order), word in zip(found, sentence[start:], strict=True)
        ]

    def sum_after(self, context):
        vocabulary = [gram for gram in self.grams if len(gram) == 1]
        return math.fsum(10 ** self.log10(context + word)[0] for word in vocabulary)

    def chunk(self, tokens, entries=None):
        """As docs/chunk-format.md gives it."""

        def spell(gram):
            if tokens == "words":
                return " ".join(gram).encode()
            return b"".join(SPECIAL.get(word) or word.encode() for word in gram)

        schema = bytes([1, TOKENS[tokens], 0, self.order, 0, 0, 1])
        parts, previous = [b"NG\4\7" + schema + struct.pack("<H", len(self.grams))], b""
        for gram in sorted(self.grams, key=spell):
            log10, backoff = (round(number * 1e6) for number in self.grams[gram])
            if gram == ("<unk>",):
                is_in_grams = any("<unk>" in other[1:] or other[:-1] == gram for other in self.grams)
                record = struct.pack("<iiQB", log10, backoff, entries or len(self.grams), is_in_grams)
            elif -log10 >= 2**24 or not -(2**23) <= backoff < 2**23:
                record = struct.pack("<ii", log10, backoff)
            else:
                record = (-log10 | backoff + 2**23 << 24).to_bytes(6, "little")[: 6 if backoff else 3]
            spelled = spell(gram)
            shared = max(n for n in range(len(previous) + 1) if spelled.startswith(previous[:n]))
            parts += [
                varint(shared),
                varint((len(spelled) - shared) * 2),
                spelled[shared:],
                bytes([len(record)]),
                record,
            ]
            previous = spelled
        return seal_chunk(b"".join(parts))


def load(server, key, text, *flags, **options):
    return server.tool("load", key, "-", *flags, stdin=text, **options)


def exported(server, key):
    return server.tool("export", key, "--format", "arpa").stdout


def some_texts(seed, size=60, words=WORDS):
    rng = random.Random(seed)
    return [" ".join(rng.choices([*words, "鹭", "z"], k=rng.randrange(10))) for _ in range(size)]


def assert_scores_as(arpa, server, key, texts, tokens="words", start=True, end=True):
    for text, found in zip(texts, token_scores(server, key, texts, *marker_options(start, end)), strict=True):
        expected = arpa.score(split(tokens, text), start, end)
        assert [order for _, _, order in found] == [order for _, order in expected], text
        assert [log10 for _, log10, _ in found] == pytest.approx([log10 for log10, _ in expected], abs=5e-6), text


def assert_scores_as_kenlm(path, server, key, texts):
    peer = kenlm.Model(str(path))
    for text, found in zip(texts, token_scores(server, key, texts), strict=True):
        expected = list(peer.full_scores(text))
        # KenLM's orders are left out, since they count the suffixes that it fills in.
        assert [order == 0 for _, _, order in found] == [unknown for _, _, unknown in expected], text
        assert [log10 for _, log10, _ in found] == pytest.approx([log10 for log10, _, _ in expected], abs=1e-5), text
