"""What a policy hands back, and its JSON."""
