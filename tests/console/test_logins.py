import asyncio
import time
from contextlib import asynccontextmanager
from urllib.parse import quote

import pytest
from aiohttp import DummyCookieJar, web
from aiohttp.test_utils import TestClient, TestServer

from console.admin import access, grants
from console.admin.operation import Backend, Forbidden, Params
from console.admin.origins import checked_admin_url
from console.admin.server import application
from console.daemon.home import Home
from core.common.errors import UserError
from core.common.settings import ServerSettings, Settings
from storage.admin import access as stored
from storage.billing import advertiser_keys
from storage.db import backup
from storage.db.engines.sqlite import FILE, Sqlite
from storage.db.migrate import migrate

PROXIED = "https://admin.example.org"


@pytest.fixture
def backend(database, tmp_path):
    return Backend(Home(tmp_path), Settings(server=ServerSettings(admin_url=PROXIED)), database, None, None)


@asynccontextmanager
async def serving(backend):
    """The real server, with a bare way to log in and out. Every start of it is like a restart."""

    async def log_in(request):
        return await access.log_in(backend, request, await request.text()) or web.Response(status=401)

    async def log_out(request):
        return await access.log_out(backend, request)

    app = application(backend)
    app.add_routes([web.put("/login", log_in), web.put("/out", log_out)])
    async with TestClient(TestServer(app), cookie_jar=DummyCookieJar()) as client:
        yield client


def ask(backend, method, path, headers=None, data=None):
    async def once():
        async with serving(backend) as client:
            return await client.request(method, path, headers=headers, data=data, allow_redirects=False)

    return asyncio.run(once())


def as_owner(backend, operation, given):
    return asyncio.run(operation(backend.acting_as(access.OWNER), given))


def code(backend):
    return as_owner(backend, grants.login, Params()).url.removeprefix(f"{PROXIED}/login?code=")


def session(backend, secret):
    return {"Cookie": ask(backend, "PUT", "/login", data=secret).headers["Set-Cookie"].partition(";")[0]}


def test_strangers_are_sent_to_log_in_and_every_answer_is_protected(backend):
    page, api = ask(backend, "GET", "/campaigns"), ask(backend, "GET", "/api/links")
    assert (page.status, page.headers["Location"], api.status) == (303, "/login?next=%2Fcampaigns", 401)
    for response in (page, api, ask(backend, "GET", "/share/unknown")):
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        assert response.headers["Cache-Control"] == "no-store"


def test_a_code_logs_in_once_and_its_session_lasts_until_logging_out(backend):
    secret = code(backend)
    assert ask(backend, "GET", "/api/links", {"Authorization": f"Bearer {secret}"}).status == 401
    cookie = ask(backend, "PUT", "/login", data=secret).headers["Set-Cookie"]
    assert all(part in cookie for part in ("__Host-", "HttpOnly", "SameSite=Lax", "Secure"))
    assert ask(backend, "PUT", "/login", data=secret).status == 401
    headers = {"Cookie": cookie.partition(";")[0], "Origin": PROXIED}
    assert ask(backend, "GET", "/api/links", headers).status == 200
    assert ask(backend, "PUT", "/out", headers).status == 303
    assert ask(backend, "GET", "/api/links", headers).status == 401


def test_a_code_that_is_sent_many_times_at_once_still_logs_in_once(backend):
    async def race(secret):
        async with serving(backend) as client:
            tries = (client.put("/login", data=secret, allow_redirects=False) for _ in range(5))
            return sorted(response.status for response in await asyncio.gather(*tries))

    assert asyncio.run(race(code(backend))) == [303, 401, 401, 401, 401]


def test_codes_and_sessions_expire(backend, monkeypatch):
    secret, headers, now = code(backend), session(backend, code(backend)), time.time()
    monkeypatch.setattr(time, "time", lambda: now + access.CODE_LIFETIME_S)
    assert ask(backend, "PUT", "/login", data=secret).status == 401
    assert ask(backend, "GET", "/api/links", headers).status == 200
    monkeypatch.setattr(time, "time", lambda: now + access.SESSION_LIFETIME_S)
    assert ask(backend, "GET", "/api/links", headers).status == 401


def test_a_session_has_its_tokens_rights_and_ends_with_it_even_if_the_name_is_used_again(backend):
    headers = session(backend, as_owner(backend, grants.create_token, grants.NewToken(name="ann")).token)
    statuses = {"rules/history": 200, "tokens": 403, "links": 403, "audit": 403}
    assert {path: ask(backend, "GET", f"/api/{path}", headers).status for path in statuses} == statuses
    as_owner(backend, grants.revoke_token, grants.Token(name="ann"))
    as_owner(backend, grants.create_token, grants.NewToken(name="ann", admin=True))
    assert ask(backend, "GET", "/api/links", headers).status == 401


def test_replacing_the_homes_token_ends_the_owners_sessions(backend):
    headers = session(backend, code(backend))
    (backend.home.path / "admin-token").unlink()
    assert ask(backend, "GET", "/api/links", headers).status == 401


def test_a_blank_token_file_lets_nobody_in(backend):
    (backend.home.path / "admin-token").write_text("\n")
    assert ask(backend, "PUT", "/login", data="").status == 401


def test_an_operation_called_without_a_user_changes_nothing(backend):
    with pytest.raises(Forbidden):
        asyncio.run(grants.create_token(backend, grants.NewToken(name="ann")))
    assert as_owner(backend, grants.tokens, Params()) == []


LOCAL = {"Host": "127.0.0.1:8081"}


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", LOCAL | {"Origin": "http://127.0.0.1:8081", "Sec-Fetch-Site": "same-origin"}, 200),
        ("POST", {"Host": "[::1]:9000", "Origin": "http://[::1]:9000"}, 200),  # through a tunnel
        ("POST", {"Host": "admin.example.org", "Origin": PROXIED}, 200),
        ("POST", LOCAL | {"Origin": PROXIED}, 200),  # from a proxy that rewrites Host
        ("POST", LOCAL | {"Origin": "http://127.0.0.1:8080"}, 403),  # the ad port
        ("POST", LOCAL | {"Sec-Fetch-Site": "same-site"}, 403),
        ("POST", LOCAL | {"Origin": "null"}, 403),
        ("POST", LOCAL, 403),
        ("POST", {"Host": "admin.example.org", "Origin": "http://admin.example.org"}, 403),
        ("GET", {"Host": "other.example"}, 403),
        ("GET", {"Host": "127.0.0.1.other.example"}, 403),
        ("GET", {"Host": "[:"}, 403),
        ("GET", LOCAL | {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, 403),
        ("GET", LOCAL | {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),  # a link
    ],
)
def test_a_cookie_counts_only_from_our_own_pages(backend, method, headers, status):
    path = "/api/login" if method == "POST" else "/api/links"
    assert ask(backend, method, path, headers | session(backend, code(backend))).status == status


def test_another_site_cannot_log_a_browser_in_and_the_code_is_not_spent(backend):
    secret = code(backend)
    for headers in ({"Origin": "https://other.example"}, {"Host": "other.example"}):
        assert ask(backend, "PUT", "/login", headers, secret).status == 403
    assert ask(backend, "PUT", "/login", data=secret).status == 303


def test_an_address_that_keeps_failing_must_wait_and_others_need_not(backend, monkeypatch):
    secret, now = code(backend), time.time()
    monkeypatch.setattr(time, "time", lambda: now)

    async def attempts():
        async with serving(backend) as client:
            tries = [("198.18.0.1", "wrong")] * 10 + [("198.18.0.1", secret), ("198.18.0.2", secret)]
            options = ({"headers": {"X-Forwarded-For": address}, "data": data} for address, data in tries)
            return [(await client.put("/login", allow_redirects=False, **each)).status for each in options]

    assert asyncio.run(attempts()) == [*[401] * 10, 429, 303]


def test_a_link_names_its_advertiser_until_it_is_revoked_and_is_no_login(backend):
    with backend.database.write() as connection:
        id, secret = stored.add_link(connection, "Shop", "owner", 0)
    assert asyncio.run(access.shared_advertiser(backend, secret)) == "Shop"
    assert ask(backend, "PUT", "/login", data=secret).status == 401
    as_owner(backend, grants.revoke_link, grants.Link(link=id))
    assert asyncio.run(access.shared_advertiser(backend, secret)) is None


def test_a_restore_brings_back_no_revoked_token_or_link_and_no_replaced_order_key(tmp_path):
    (home := tmp_path / "home").mkdir()
    migrate(database := Sqlite(home))
    with database.write() as connection:
        tokens = [stored.add_token(connection, stored.User(n, False), "owner", 0) for n in ("kept", "gone")]
        link, _ = stored.add_link(connection, "Shop", "owner", 0)
        keys = [advertiser_keys.issue(connection, name) for name in ("Careful", "Careless")]
    backup.write(database, "", tmp_path / "backup.zip")
    with database.write() as connection:
        stored.revoke_token(connection, "gone")
        stored.revoke_link(connection, link)
        advertiser_keys.issue(connection, "Careless")
    database.close()
    assert tokens[0].encode() not in b"".join(file.read_bytes() for file in home.glob(f"{FILE}*"))
    backup.restore(tmp_path / "backup.zip", home, home / "aside")
    with Sqlite(home).read() as connection:
        assert [stored.holder(connection, stored.digest(t)) for t in tokens] == [("kept", False), None]
        assert stored.links(connection) == []
        assert [advertiser_keys.owner(connection, key) for key in keys] == ["Careful", None]


def test_a_backup_restored_into_an_empty_home_has_no_tokens(backend, tmp_path):
    as_owner(backend, grants.create_token, grants.NewToken(name="ann"))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    backup.write(backend.database, "", tmp_path / "backup.zip")
    backup.restore(tmp_path / "backup.zip", elsewhere, elsewhere / "aside")
    with Sqlite(elsewhere).read() as connection:
        assert stored.tokens(connection) == []


def test_the_admin_url_is_an_origin():
    assert checked_admin_url("HTTPS://Admin.Example.org:443/") == PROXIED
    for wrong in ("admin.example.org", f"{PROXIED}/ads", "https://[", "https://a:b@example.org"):
        with pytest.raises(UserError, match="admin_url"):
            checked_admin_url(wrong)


@pytest.mark.parametrize(
    ("asked", "reached"),
    [
        ("/plan?q=a", "/plan?q=a"),
        ("//other.example", "/"),
        ("/\\other.example", "/"),
        ("https://other.example", "/"),
    ],
)
def test_logging_in_leads_only_to_our_own_pages(backend, asked, reached):
    response = ask(backend, "POST", f"/login?next={quote(asked)}", data={"token": backend.home.admin_token()})
    assert (response.status, response.headers["Location"]) == (303, reached)


def test_the_login_page_holds_no_form_from_another_site(backend):
    origins = (PROXIED, "https://other.example")
    sent = [ask(backend, "POST", "/access", {"Origin": origin}, {"name": "ann"}) for origin in origins]
    assert [response.status for response in sent] == [401, 403]
