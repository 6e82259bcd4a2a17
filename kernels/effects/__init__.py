"""What items and friends add to the reward that a user's own rows and her clusters predict."""
