"""Plumbing that knows no physics: the cache, files, downloads and processes."""
