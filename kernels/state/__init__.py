"""What every policy keeps in memory: its settings, its owners, and one round's candidates."""
