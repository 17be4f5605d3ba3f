"""Turns examples of repairs into recipes, which go live only through a gate."""
