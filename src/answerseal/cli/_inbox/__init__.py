"""`answerseal inbox`: an edge in the terminal."""
