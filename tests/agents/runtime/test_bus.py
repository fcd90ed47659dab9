"""One contract for both brokers, and what only NATS needs."""

import os
import random
from contextlib import ExitStack, closing
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.runtime import nats
from agents.runtime.envelopes import Envelopes
from agents.runtime.messages import Reply, Wake
from agents.runtime.nats import NatsBus
from agents.runtime.zeromq import ZeroMqBus, start_broker
from core.common.errors import UserError
from tests.support import until
from tests.support.servers import ESCAPED_PASSWORD, NatsServer

KEY = b"k" * 32


@pytest.fixture(scope="module")
def server():
    with NatsServer() as server:
        yield server


@pytest.fixture(params=["zeromq", "nats"])
def connect(request, tmp_path, monkeypatch):
    """Gives a bus once the broker carries its messages."""
    if request.param == "nats":
        kind = partial(NatsBus, request.getfixturevalue("server").url, KEY)
    else:
        monkeypatch.chdir(tmp_path)
        start_broker()
        kind = ZeroMqBus
    with ExitStack() as stack:

        def connected(*subjects):
            bus = stack.enter_context(closing(kind([*subjects, own := f"own.{os.urandom(4).hex()}"])))
            echo(bus, own)
            return bus

        yield connected


def echo(bus, subject):
    until(lambda: bus.publish(subject, Wake()) or bus.receive(0.05))


def replies(bus, count):
    found = []

    def gather():
        if isinstance(message := bus.receive(0.05), Reply):
            found.append(message)
        return len(found) == count

    until(gather, interval=0)
    return found


def test_whole_subjects_are_delivered_in_order_to_every_subscriber(connect):
    first, second, client = connect("P", "at.1.M"), connect("P"), connect()
    until(lambda: client.publish("P", Wake()) or (first.receive(0.05) and second.receive(0.05)))
    for subject in ("P1", "P.1", "at.1.M.2"):
        client.publish(subject, Reply("for another"))
    sent = [Reply(str(number), {"a": b"\xff"}) for number in range(50)]
    for message in sent:
        client.publish("P", message)
    assert replies(first, 50) == replies(second, 50) == sent


def test_a_message_of_many_megabytes_arrives_whole(connect):
    bus, large = connect("C"), Reply("large", random.Random(0).randbytes(20_000_000))
    bus.publish("C", large)
    assert replies(bus, 1) == [large]


def test_an_alarm_ends_the_wait(connect):
    bus, (alarm, end) = connect(), os.pipe()
    os.close(end)
    assert until(lambda: bus.receive(600, [alarm]) is None)


def test_a_bus_says_when_nats_is_down_and_reconnects_by_itself():
    with NatsServer(tls=False) as server, closing(NatsBus(server.url, KEY, ["P"])) as bus:
        echo(bus, "P")
        server.crash()
        assert "s3cr3t" not in until(lambda: bus.trouble)
        bus.publish("P", Reply("lost"))
        server.start()
        until(lambda: bus.trouble is None)
        bus.publish("P", Reply("found"))
        assert replies(bus, 1) == [Reply("found")]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda url: url.replace(ESCAPED_PASSWORD, "wrong-s3cr3t"), "Authorization"),
        (lambda url: url.partition("?")[0], "certificate"),
        (lambda url: url + "x", "can't be read"),
        (lambda url: url + "&colour=red", "only the parameters"),
    ],
)
def test_a_wrong_address_is_refused_with_its_cause_and_without_its_password(server, spoil, said):
    with pytest.raises(UserError, match=said) as error:
        nats.check(spoil(server.url))
    assert "s3cr3t" not in str(error.value)
    assert not isinstance(error.value, nats.Unreachable)


def test_an_address_that_asks_for_tls_never_does_without():
    with NatsServer(tls=False) as plain, pytest.raises(UserError, match="secure"):
        nats.check(plain.url.replace("nats:", "tls:"))


@given(st.binary(min_size=1, max_size=200), st.integers(33, 100), st.data())
def test_a_message_opens_only_whole_and_under_its_own_key_and_subject(message, most_bytes, data):
    parts = list(Envelopes(KEY).seal("R", message, most_bytes))
    lost = data.draw(st.integers(0, len(parts) - 1))

    def opened(key, subject, some):
        envelopes = Envelopes(key)
        return [whole for part in some if (whole := envelopes.open(subject, part))]

    assert max(map(len, parts)) <= most_bytes
    assert opened(KEY, "R", parts) == [message]
    assert opened(KEY, "R", parts[:lost] + parts[lost + 1 :]) == []
    assert opened(b"other", "R", parts) == opened(KEY, "M", parts) == []
