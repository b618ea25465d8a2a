"""What is drawn: the HTML page of `oarlock report`, and the picture of a network.

The modules gather plain data, and page.html.jinja lays it out. The page runs no script.
"""
