"""An image ad has the size of its file, and goes only where it can be read."""

import pytest

from core.common.errors import UserError
from tests.support.magazine import campaign
from tests.support.publisher import png


def serve(daemon, pixels, **ad):
    image = daemon.api.post("images", name="banner.png", data=png(*pixels))["image"]
    return daemon.apply(campaign("pictured", ad={"image": image} | ad))


def size_in(daemon, **slot):
    ad = daemon.ad(slots=[{"id": "a", **slot}])
    return ad and ad["size"]


@pytest.mark.parametrize("stated", [{}, {"size": "728x90"}, {"size": "300x250"}])
@pytest.mark.parametrize("pixels", [(728, 90), (1456, 180)])
def test_a_leaderboard_is_one_whatever_the_rules_say(daemon, pixels, stated):
    warnings = serve(daemon, pixels, **stated)["warnings"]
    assert any("its image is 728x90" in text for text in warnings) == (stated == {"size": "300x250"})
    assert size_in(daemon, sizes=["728x90"]) == size_in(daemon) == size_in(daemon, width=600.4) == "728x90"
    for slot in ({"sizes": ["300x250"]}, {"width": 300, "height": 250}, {"sizes": ["728x90"], "width": 390}):
        assert size_in(daemon, **slot) is None


def test_an_image_of_no_standard_size_fits_listed_sizes_in_which_it_can_be_read(daemon):
    serve(daemon, (400, 300))
    assert (size_in(daemon, sizes=["300x250"]), size_in(daemon, sizes=["728x90", "wide"])) == (
        "400x300",
        None,
    )
    serve(daemon, (1200, 628), size="300x157")
    assert size_in(daemon, width=300, height=250) == "300x157"


def test_an_html_ad_needs_room_too(daemon):
    daemon.apply(campaign("framed", ad={"html": "<p>Hello", "size": "970x250"}))
    assert (size_in(daemon, width=390), size_in(daemon, width=800, height=250)) == (None, "970x250")


def test_a_file_that_is_cut_off_is_refused(daemon):
    with pytest.raises(UserError, match=r"banner\.png is damaged or cut off"):
        daemon.api.post("images", name="banner.png", data=png(728, 90)[:60])
