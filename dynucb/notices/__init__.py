"""What is said beside a result: warnings and progress bars."""
