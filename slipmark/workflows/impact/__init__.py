"""What a reversal leaves behind: in a checkout, and on the default branches of a server."""
