"""What Oarlock asks of the operating system: files, extras, cores, memory and ranks."""
