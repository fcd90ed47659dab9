from importlib import import_module

from alembic.migration import MigrationContext
from alembic.operations import Operations

from tests.support.site import Answer, html


def test_after_the_upgrade_an_unchanged_page_is_read_once_more(rig, site):
    def tagged(body):
        return lambda request: (
            Answer(status=304) if request.headers["If-None-Match"] else Answer(body, headers={"ETag": '"1"'})
        )

    site["/"] = tagged(html("home", "/a", "/a?copy=1"))
    site["/a"] = site["/a?copy=1"] = tagged(html("a"))
    rig.crawl()
    before, held, aliases = len(rig.news()), rig.held().keys(), rig.aliases()
    with rig.database.write() as connection, Operations.context(MigrationContext.configure(connection)):
        import_module("storage.migrations.versions.0020_cleaner_text").upgrade()
    rig.crawl()
    rig.settle()
    after = rig.news()
    assert {fetch.url for fetch in after[before:] if fetch.body} >= {f"{site.url}/", f"{site.url}/a"}
    assert (rig.held().keys(), rig.aliases(), rig.describe()["warnings"]) == (held, aliases, [])
    rig.crawl()
    assert rig.news() == after
