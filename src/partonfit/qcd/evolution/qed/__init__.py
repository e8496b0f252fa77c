"""What QED adds to the evolution."""
