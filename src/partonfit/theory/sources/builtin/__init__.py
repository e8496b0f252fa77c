"""Tables that we compute ourselves."""
