"""The agents, one module or package each. No agent imports another."""
