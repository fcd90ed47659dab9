"""Comparing policies on live traffic: arms, units and lift."""
