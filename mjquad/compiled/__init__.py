"""What compiled code is written with: decorators, named records and small vectors."""
