"""Agent D3, which learns demographics from a panel and predicts them for visitors."""

from agents.demographer.agent import Demographer

__all__ = ["Demographer"]
