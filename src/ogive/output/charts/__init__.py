"""What each picture shows, as plain data for Matplotlib or the report to draw."""
