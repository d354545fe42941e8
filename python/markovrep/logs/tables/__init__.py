"""Table sources: files, directories and data frames."""
