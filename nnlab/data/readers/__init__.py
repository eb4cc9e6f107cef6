"""Each format has a reader, which returns `Raw` examples."""
