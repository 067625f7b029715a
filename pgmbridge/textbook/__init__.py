"""Inference as textbooks give it, in plain Python on labelled tables. It is written to be read, and not for speed.

Each module opens with its algorithm. Below that, `lesson` runs it on an `Exercise` and says in words and formulas what
it did, which is what `Model.steps` shows. The tests hold the fast engines to these results.
"""
