"""Tables that were saved as a vocabulary and token rows open in every later version."""

import shutil

from harness import ROOT
from model.helpers import assert_scores_as, create, digest
from model.reference import Reference
from module.helpers import scan
from module.saved_images import COUNTS, EXPIRING, MODEL

SAVED = ROOT / "tests" / "fixtures" / "v2" / "images.rdb"


def test_saved_images_open(start_server):
    assert SAVED.read_bytes().count(b"NG\x03T") == 2, "each table must have been saved with a vocabulary"
    assert SAVED.read_bytes().count(b"NG\x03R") >= 2
    server = start_server(started=False)
    shutil.copy(SAVED, server.directory / "dump.rdb")
    server.start()

    assert scan(server, "counts") == COUNTS
    assert server("NGRAM.MGET", "counts", *COUNTS, "word5 no") == [*COUNTS.values(), None]
    lasting = [gram for gram in [*EXPIRING, b"word0"] if server("NGRAM.TTL", "counts", gram) < 10**10]
    assert lasting == [b"word0"]

    create(server, "learnt", *MODEL)
    assert digest(server, "model") == digest(server, "learnt")
    assert_scores_as(Reference(*MODEL), server, "model", [text[::-1] for text in MODEL[2][:20]])
