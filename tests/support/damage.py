"""Seeded damage to well-formed input."""

_MARKS = [bytes([mark]) for mark in b"\" \\[]{},:;-#\t\n9%?$*&<>'/.@=!|\0"]
_WORDS = (
    b"\xff \xef\xbb\xbf \xe2\x80\xa8 \xc2\xb2 \xd9\xa3 \\ud800 \\x %ff e999 nan null xn-- &#0; <!--".split()
)


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        start, source = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        marks = rng.choice(_MARKS) * rng.choice((1, 1, 2, 50))
        junk = (rng.randbytes(1), b"", marks, marks, rng.choice(_WORDS), data[source : source + 20])
        data[start : start + rng.choice((0, 1, 1, 12))] = rng.choice(junk)
    return bytes(data)
