"""Fifty ordinary kernels, written as for a GPU and not tuned for a CPU, each beside a peer.

`targets` lists and judges them, `running` times them, and `science` and `learning` hold them.
"""
