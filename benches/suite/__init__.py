"""The asv suite. It uses the public API alone, so that it can time any commit."""
