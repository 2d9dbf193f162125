"""Safe access to a repository's files and to git."""
