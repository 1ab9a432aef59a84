"""Seeded random writes to a table of each kind, and a model of what they should leave."""

from dataclasses import dataclass

from harness import flavour

HOUR = 3600
LONGEST_FLEETING_MS = 40
GRAMS = [f"w{n % 17} g{n}" for n in range(250)]
# These come and go with TTLs of milliseconds, so no model predicts them; the replica and the AOF must still agree.
FLEETING = [f"w{n % 17} f{n}" for n in range(40)]


@dataclass(frozen=True)
class Kind:
    options: str
    value: type

    @property
    def has_ttls(self):
        return "HASHES" not in self.options or flavour().has_field_ttl


TABLES = {
    "counts": Kind("TOKENS WORDS", int),
    "ids": Kind("IDS 12", int),
    "weights": Kind("VALUES FLOAT", float),
    "blobs": Kind("VALUES BYTES", bytes),
    "buckets": Kind("LAYOUT HASHES BITS 4", int),
}


def create_tables(server):
    for name, kind in TABLES.items():
        server("NGRAM.CREATE", name, *kind.options.split())


def random_write(rng, model):
    """Returns a command, having applied it to `model`: {(table, gram): (value, TTL in hours or None)}."""
    table = rng.choice(list(TABLES))
    kind = TABLES[table]

    def value():
        return rng.randbytes(rng.randrange(30)) if kind.value is bytes else kind.value(rng.uniform(-50, 500))

    if kind.has_ttls and rng.random() < 0.3:
        gram = rng.choice(FLEETING)
        if kind.value is bytes or rng.random() < 0.5:
            return "NGRAM.SET", table, gram, value(), "PX", rng.randint(1, LONGEST_FLEETING_MS)
        return "NGRAM.INCRBY", table, gram, value()

    verbs = ["SET", "MSET", "DEL"]
    verbs += ["SET EX", "SET KEEPTTL", "EXPIRE", "PERSIST"] if kind.has_ttls else []
    verbs += ["INCRBY", "MINCRBY"] if kind.value is not bytes else []
    verbs += ["COUNT"] if "TOKENS" in kind.options else []
    verb = rng.choice(verbs)
    pairs = [(gram, value()) for gram in rng.sample(GRAMS, rng.randint(1, 12) if verb[0] == "M" else 1)]
    hours = rng.randint(1, 1000)
    if verb == "COUNT":
        pairs = [(pairs[0][0], 1)]

    for gram, given in pairs:
        key = table, gram
        old, old_hours = model.get(key, (0, None))
        if verb == "DEL":
            model.pop(key, None)
        elif verb in ("INCRBY", "MINCRBY", "COUNT"):
            model[key] = old + given, old_hours
        elif verb not in ("EXPIRE", "PERSIST"):
            model[key] = given, {"SET EX": hours, "SET KEEPTTL": old_hours}.get(verb)
        elif key in model:
            model[key] = old, hours if verb == "EXPIRE" else None

    gram, given = pairs[0]
    arguments = {
        "SET EX": [gram, given, "EX", hours * HOUR],
        "SET KEEPTTL": [gram, given, "KEEPTTL"],
        "EXPIRE": [gram, hours * HOUR],
        "PERSIST": [gram],
        "DEL": [gram],
        "COUNT": [2, gram],
    }.get(verb, [word for pair in pairs for word in pair])
    return f"NGRAM.{verb.split()[0]}", table, *arguments


def read_back(server):
    """What the server holds, in the model's form."""
    held = {}
    for table, kind in TABLES.items():
        values = zip(GRAMS, server("NGRAM.MGET", table, *GRAMS), strict=True)
        present = {gram: kind.value(value) for gram, value in values if value is not None}
        pipeline = server.redis.pipeline(transaction=False)
        for gram in present if kind.has_ttls else ():
            pipeline.execute_command("NGRAM.TTL", table, gram)
        for (gram, value), left in zip(present.items(), pipeline.execute() or [-1] * len(present), strict=True):
            held[table, gram] = value, None if left == -1 else round(left / HOUR)
    return held
