from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from core.common.sketch import SessionStarts, Sketch, offsets_of


def fresh(kind, cells):
    sketch = kind(bytearray(kind.size(cells)))
    sketch.turn(b"a" * 16)
    return sketch


@given(st.lists(st.tuples(st.binary(max_size=2), st.sampled_from("xyz"), st.booleans())))
def test_counts_are_exact_while_there_is_room(additions):
    sketch, expected = fresh(Sketch, 2**16), Counter()
    for source, name, is_kept in additions:
        places = sketch.of(source).add(offsets_of(name))
        if not is_kept:
            sketch.take_back(places)
        expected[source, name] += is_kept
    offsets = np.array([offsets_of(name) for name in "xyz"]).T
    for source, _, _ in additions:
        counts = {
            column: expected[source, name] for column, name in enumerate("xyz") if expected[source, name]
        }
        assert sketch.of(source).counts(offsets) == counts


def test_a_count_outlasts_one_new_key_and_not_two():
    sketch, counts = fresh(Sketch, 2**12), []
    sketch.of(b"reader").add()
    for key in (b"b" * 16, b"c" * 16):
        sketch.turn(key)
        counts.append(sketch.of(b"reader").count())
    assert counts == [1, 0]


def test_a_crowded_sketch_blames_no_newcomer_and_still_finds_a_heavy_source():
    sketch = fresh(Sketch, 2**10)
    for number in range(30_000):
        sketch.of(b"%d" % number if number % 100 else b"heavy").add()
    assert 300 <= sketch.of(b"heavy").count() < 400
    assert max(sketch.of(b"new %d" % number).count() for number in range(200)) < 80


def test_a_busy_sketch_still_holds_every_reader_to_a_cap():
    sketch = fresh(Sketch, 2**14)
    for number in range(2**13):
        sketch.of(b"%d" % (number // 3)).add()
    assert min(sketch.of(b"%d" % reader).count() for reader in range(2**13 // 3)) == 3


def test_a_session_outlasts_a_new_key_and_ends_with_a_pause():
    sessions = fresh(SessionStarts, 2**10)
    assert sessions.visit(b"reader", 10_000, 1800) == 10_000
    sessions.turn(b"b" * 16)
    assert [sessions.visit(b"reader", at, 1800) for at in (11_000, 12_500, 14_400)] == [
        10_000,
        10_000,
        14_400,
    ]
