"""The commands of `oarlock`, a file for each, and the terminal's text.

A command calls one function below this package, and prints the result. cli.py has its options.
"""
