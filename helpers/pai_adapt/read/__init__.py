"""From a file to checked columns. Nothing here estimates."""
