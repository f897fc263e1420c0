"""Columns that are made from a table's own, between its schema and a family's encoding."""
