"""Every verdict, in SQLite, and the images that are worth keeping."""
