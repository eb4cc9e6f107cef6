"""Image files are found, decoded and cached here."""
