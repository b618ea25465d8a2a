"""`oarlock report`: one HTML page about some runs, which needs no other file and runs no script."""
