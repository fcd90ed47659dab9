from core.planning.traffic import SlotKind
from storage.reporting import layouts
from storage.reporting.layouts import Layout

DAY, PAGE = 86_400, -(2**62)
WHOLE = Layout((SlotKind("top\0", ("728x90",), 900), SlotKind("side")), (0.0, 1.5))
START = Layout(WHOLE.slots[:1], (0.0,))


def test_a_slot_that_nobody_asks_for_goes_and_so_does_a_page_that_nobody_reads(database):
    with database.write() as connection:
        for day, seen, kept in ((10, WHOLE, WHOLE), (11, START, WHOLE), (12, START, START)):
            layouts.save(connection, {(PAGE, "mobile"): seen}, day * DAY)
            assert layouts.of_page(connection, PAGE, "desktop") == ("mobile", kept)
        for day, is_kept in ((12 + layouts.KEPT_DAYS, True), (13 + layouts.KEPT_DAYS, False)):
            layouts.expire(connection, day * DAY, day * DAY)
            assert bool(layouts.of_page(connection, PAGE, "mobile")) == is_kept
