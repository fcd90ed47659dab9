"""Demographics from browsing history, after Zhang, Zhou, Tan, Bagheri and Er."""
