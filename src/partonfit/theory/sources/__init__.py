"""Where FK tables come from."""
