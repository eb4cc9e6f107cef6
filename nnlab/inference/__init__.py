"""A trained model is put to use here."""
