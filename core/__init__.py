"""The mathematics and the rules of the trade: no I/O, SQL, actors, clock or global randomness."""
