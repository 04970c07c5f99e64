"""`answerseal demo`: a story in the terminal, a replay of recorded calls, and the web demo."""
