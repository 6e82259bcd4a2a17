"""Users' numbers, ids and settings: brought into one form, or refused with the cause."""
