"""What the commands do and print. Results go to standard output, and progress to standard error."""
