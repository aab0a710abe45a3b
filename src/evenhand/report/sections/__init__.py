"""What a report says, as plain text and tables for any format to lay out."""
