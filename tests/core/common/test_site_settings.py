from msgspec.structs import replace

from core.common.settings import BillingSettings, ServerSettings, Settings, site_settings


def test_a_node_takes_the_sites_settings_and_keeps_those_of_its_machine():
    first = Settings(
        sites=("https://example.org",), server=ServerSettings(port=1, public_url="https://a.test")
    )
    second = site_settings.applied(site_settings.stated(first), Settings(server=ServerSettings(port=2)))
    assert second == replace(first, server=replace(first.server, port=2))


def test_only_an_edit_changes_the_sites_settings():
    euros = site_settings.stated(Settings(billing=BillingSettings(currency="EUR")))
    shared = {"billing.currency": "CHF", "sites": ["https://example.org"]}
    assert site_settings.revised(shared, euros, euros) == shared
    assert site_settings.revised(shared, {}, euros) == shared | euros
    assert site_settings.revised(shared, euros, {}) == shared
    assert site_settings.revised(shared | euros, euros, {}) == {"sites": ["https://example.org"]}
    spelled_out = site_settings.stated(Settings(), {"billing.currency", "server.port"})
    assert site_settings.revised(shared, {}, spelled_out) == shared | {"billing.currency": "USD"}
