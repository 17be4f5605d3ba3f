"""What people have written down about how to work here."""
