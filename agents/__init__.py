"""The agents, one module or package each, and the `runtime` and `loading` that they share.

No agent imports another.
"""
