"""Turns the program of one unit into the program of a whole cube, for one CPU thread.

The program is cut wherever units must wait for each other, and each piece becomes a loop over the
units, which the C++ compiler vectorizes. Between those cuts the order of units is free.
"""
