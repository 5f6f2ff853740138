"""What the report says of each kind of result, as plain data for its template."""
