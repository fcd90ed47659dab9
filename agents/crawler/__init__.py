"""Agent W1: downloads and renews the sites' pages and the ads' landing pages."""

from agents.crawler.agent import Crawler

__all__ = ["Crawler"]
