"""This package draws pictures and writes pages. Nothing else imports matplotlib."""
