"""One module or package for each thing that a user can ask for. None of them prints."""
