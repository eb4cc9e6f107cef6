"""Pictures and pages, from plain arrays. The only importer of matplotlib."""
