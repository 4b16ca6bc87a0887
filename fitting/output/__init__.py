"""What a run leaves behind: the output folder, result.json and the report."""
