"""Accounts, the ledger, closed months, orders, leases and the terms that ads were served under."""
