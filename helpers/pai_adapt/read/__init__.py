"""From a file to checked columns, and the kinds of outcome."""
