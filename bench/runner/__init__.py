"""Starts real servers and proxies on loopback, measures them and reports."""
