"""Measuring lift, in experiments and in simulation."""
