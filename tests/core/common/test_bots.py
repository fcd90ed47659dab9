import pytest

from core.common.network import is_bot
from tests.support.user_agents import BOTS, READERS


@pytest.mark.parametrize("user_agent", BOTS)
def test_a_program_is_a_bot(user_agent):
    assert is_bot(user_agent)


@pytest.mark.parametrize("user_agent", [*READERS, "", "-"])
def test_a_reader_or_a_log_without_user_agents_is_not(user_agent):
    assert not is_bot(user_agent)
