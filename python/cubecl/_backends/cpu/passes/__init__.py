"""Turn the program of one unit into the program of whole cubes, for one CPU thread.

The program is cut wherever units must wait for each other. Between the cuts their order is free, so
they run in gangs, a SIMD lane for each. `pipeline.py` lists the passes in order.
"""
