"""Agent M, which follows live sessions, decides ads and records events."""

from agents.monitor.agent import Monitor

__all__ = ["Monitor"]
