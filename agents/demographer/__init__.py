"""Agent D3."""

from agents.demographer.agent import Demographer

__all__ = ["Demographer"]
