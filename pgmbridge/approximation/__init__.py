"""The closest model that fits, where no exact conversion does.

Each kind of model has a *ladder* of candidates that does not depend on the size allowed. The result is the best
candidate that fits, so more room can only add to the choice.
"""
