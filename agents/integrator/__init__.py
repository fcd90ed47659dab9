"""Agent C, which brings outside data in."""

from agents.integrator.agent import Integrator

__all__ = ["Integrator"]
