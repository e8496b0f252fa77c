"""FK tables and their sources."""
