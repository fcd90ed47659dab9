import msgspec

from core.campaigns.catalogue import Catalogue
from core.campaigns.creatives import TextAd
from core.campaigns.rules import Rules
from storage.campaigns import images
from tests.support.magazine import campaign
from tests.support.publisher import png


def test_images_stored_with_no_size_are_measured_and_a_damaged_one_leaves_a_text_ad(database):
    files = {f"whole-{'0' * 16}.png": png(600, 500), f"cut-{'0' * 16}.png": png(728, 90)[:60]}
    for name, data in files.items():
        images.blob(name).publish(database, data)
    rules = msgspec.convert({"campaigns": [campaign(name, ad={"image": name}) for name in files]}, Rules)
    for _ in ("measured", "remembered"):
        whole, cut = Catalogue(rules, "UTC", images.pixels(database, rules.campaigns)).creatives
        assert (whole.content.banner.size, cut.content) == ((300, 250), TextAd(None))
