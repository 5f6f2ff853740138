"""What is shown of each kind of result: its charts, as plain data, and its page."""
