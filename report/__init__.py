"""What is drawn: the HTML page of `oarlock report`, the picture of a network, and a run's progress.

The modules gather plain data, and page.html.jinja lays it out. The page runs no script.
"""
