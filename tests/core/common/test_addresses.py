import pytest

from core.common.connection_urls import broker_url, database_url, without_secrets
from core.common.errors import UserError


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ads:s3cr3t@a:5432,b/site", "postgresql://ads@a:5432,b/site"),
        ("postgresql:///site?password=s3cr3t&sslmode=require", "postgresql:///site?sslmode=require"),
        ("postgresql://a/site?sslpassword=s3cr3t", "postgresql://a/site"),
        ("postgresql://a/site?password=s3&cr3t&x=y&sslmode=require", "postgresql://a/site?sslmode=require"),
        ("postgresql://a/site&password=s3cr3t", ""),
        ("postgresql://a/site?sslmode=require?password=s3cr3t", ""),
        ("postgresql://ads:s3cr3t/site", ""),
        ("postgresql://ads:s3&cr3t@[::1]:5432/site", "postgresql://ads@[::1]:5432/site"),
        ("nats://s3cr3t@a:4222", "nats://a:4222"),
        ("tls://ads:s3cr3t@a,b?ca=/ca.pem", "tls://a,b?ca=/ca.pem"),
    ],
)
def test_an_address_is_shown_without_its_secrets(url, shown):
    assert without_secrets(url) == shown


@pytest.mark.parametrize("password", ["s3@cr3t", "s3/cr3t", "s3?cr3t", "s3#cr3t"])
@pytest.mark.parametrize(("check", "scheme"), [(database_url, "postgresql"), (broker_url, "nats")])
def test_a_password_that_would_be_read_as_a_host_is_refused_unquoted(check, scheme, password):
    with pytest.raises(UserError, match="%40") as error:
        check(f"{scheme}://ads:{password}@host")
    assert "cr3t" not in str(error.value)


def test_the_usual_spellings_of_postgresql_are_one():
    spellings = "postgres", "postgresql", "postgresql+psycopg"
    assert {database_url(f"{scheme}://a/b") for scheme in spellings} == {"postgresql://a/b"}
