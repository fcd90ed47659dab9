"""Everything that `settings.toml` can say."""

from typing import Annotated, Literal

from msgspec.structs import replace

from core.common.settings.audience import AudienceSettings
from core.common.settings.content import ContentSettings
from core.common.settings.crawl import CrawlSettings
from core.common.settings.mail import MailSettings
from core.common.settings.model import ModelSettings
from core.common.settings.section import Section, about
from core.common.settings.usage import UsageSettings
from core.common.settings.weblogs import LogSettings
from core.common.urls import Site, Sites


class ServerSettings(Section, frozen=True):
    """Addresses."""

    host: Annotated[str, about("Where the ad server listens.")] = "127.0.0.1"
    port: Annotated[int, about("The ad server's port; 0 picks a free one.", 0, 65535)] = 8080
    admin_host: Annotated[str, about("Where the admin API listens.")] = "127.0.0.1"
    admin_port: Annotated[int, about("The admin API's port; 0 picks a free one.", 0, 65535)] = 8081
    public_url: Annotated[
        str, about("The ad server as browsers reach it, for its links. Empty means the host and port above.")
    ] = ""
    admin_url: Annotated[
        str, about("The dashboard as browsers reach it behind a proxy. Empty means the admin host and port.")
    ] = ""
    trusted_proxies: Annotated[
        tuple[str, ...], about("Addresses or networks whose X-Forwarded-For is believed, live and in logs.")
    ] = ("127.0.0.0/8", "::1", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
    country_header: Annotated[str, about("The header in which a trusted proxy gives the country.")] = (
        "CF-IPCountry"
    )
    region_header: Annotated[str, about("The same for the region's code.")] = "CF-Region-Code"
    city_header: Annotated[str, about("The same for the city's name.")] = "CF-IPCity"
    geoip_file: Annotated[str, about("A MaxMind country or city file, for when there is no header.")] = ""
    live_visitors: Annotated[int, about("The most visitors held in memory.", 1)] = 50_000


class ClusterSettings(Section, frozen=True):
    """More cores, or more machines."""

    workers: Annotated[int, about("Ad servers on this machine. They share its port.", 1, 64)] = 1
    database: Annotated[str, about("sqlite, or postgresql://user:password@host/name.")] = ""
    broker: Annotated[str, about("local, or nats://user:password@host:4222.")] = ""
    agents: Annotated[tuple[str, ...], about("The agents to run on this machine. Empty means all.")] = ()
    node: Annotated[str, about("Its name in `status`. Empty means its host name and admin port.")] = ""


class PrivacySettings(Section, frozen=True):
    """Consent and retention."""

    consent: Annotated[
        Literal["opt_in", "opt_out"],
        about("opt_in: personalise only with consent. opt_out: unless it is refused. GPC always wins."),
    ] = "opt_in"
    sensitive_urls: Annotated[
        tuple[str, ...], about('Pages to keep out of profiles, such as "/health/*", beside the word lists.')
    ] = ()
    retention_days: Annotated[
        float, about("Days until raw events, sessions and idle profiles are deleted. Totals stay.", 0)
    ] = 90


class BillingSettings(Section, frozen=True):
    """Money and counting."""

    currency: Annotated[str, about("The currency of all prices, as shown in reports.")] = "USD"
    timezone: Annotated[str, about("The time zone of reports, and of campaigns that name none.")] = "UTC"
    nominal_click_price: Annotated[
        float, about("What a click is worth when ranking a free or time-priced campaign.", 1e-6)
    ] = 0.01
    reservation_s: Annotated[float, about("Seconds that a chosen ad holds its budget unshown.", 0.1)] = 10
    impression_expiry_s: Annotated[float, about("Seconds for which an impression URL counts.", 1)] = 3600
    click_expiry_s: Annotated[float, about("Seconds for which a click URL counts.", 1)] = 86_400
    conversion_window_days: Annotated[float, about("Days after a click in which an order counts.", 0)] = 30
    impressions_per_address: Annotated[int, about("Impressions a minute from one address.", 1)] = 1200
    clicks_per_address: Annotated[int, about("Clicks a minute from one address.", 1)] = 120
    clicks_per_visitor: Annotated[int, about("Clicks a minute from one visitor.", 1)] = 30
    daily_impressions_per_reader: Annotated[
        int, about("Impressions of a campaign that count in a day, from one reader.", 1)
    ] = 300
    daily_impressions_per_address: Annotated[int, about("The same from all readers at one address.", 1)] = (
        1000
    )
    daily_clicks_per_reader: Annotated[
        int, about("Clicks on a campaign that count in a day, from one reader.", 1)
    ] = 3
    daily_clicks_per_address: Annotated[int, about("The same from all readers at one address.", 1)] = 12
    mail_proxies: Annotated[
        tuple[str, ...],
        about("Networks from which Gmail and Yahoo fetch newsletters' images for many readers."),
    ] = ("66.102.0.0/20", "66.249.80.0/20", "74.125.0.0/16", "69.147.64.0/18", "98.136.0.0/14")


class PublisherSettings(Section, frozen=True):
    """You, on statements and on advertisers' links."""

    name: Annotated[str, about("Your name. Empty means that of the first site.")] = ""
    address: Annotated[str, about("Your address, and whatever else heads a bill, such as a tax number.")] = ""
    logo: Annotated[str, about("The name that `smarttarget image add FILE` prints for it.")] = ""


class Settings(Section, frozen=True):
    """Smart Targeting's settings, with their defaults. Restart the daemon after a change."""

    sites: Annotated[
        tuple[str, ...], about("The sites to learn. `run --site` adds one. To drop one, delete it here.")
    ] = ()
    page_parameters: Annotated[
        tuple[str, ...], about("Query parameters that tell pages apart. No other is stored or fetched.")
    ] = (
        "article", "article_id", "articleid", "cat", "category", "id", "item", "item_id", "itemid", "news_id",
        "newsid", "p", "page", "page_id", "post", "post_id", "product", "product_id", "slug", "story",
        "story_id", "tag", "thread", "title", "topic",
    )  # fmt: skip
    search_parameters: Annotated[
        tuple[str, ...], about("Query parameters that hold what a visitor searched for.")
    ] = ("q", "query", "s", "search", "keyword", "keywords", "wd")
    server: ServerSettings = ServerSettings()
    cluster: ClusterSettings = ClusterSettings()
    privacy: PrivacySettings = PrivacySettings()
    billing: BillingSettings = BillingSettings()
    publisher: PublisherSettings = PublisherSettings()
    mail: MailSettings = MailSettings()
    crawl: CrawlSettings = CrawlSettings()
    content: ContentSettings = ContentSettings()
    logs: LogSettings = LogSettings()
    usage: UsageSettings = UsageSettings()
    model: ModelSettings = ModelSettings()
    audience: AudienceSettings = AudienceSettings()

    def letterhead(self) -> PublisherSettings:
        site = Site.parse(self.sites[0]).name if self.sites else ""
        return replace(self.publisher, name=self.publisher.name or site)

    def scope(self) -> Sites:
        return Sites(self.sites, self.page_parameters)
