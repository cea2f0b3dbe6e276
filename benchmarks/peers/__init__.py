"""A module for each contestant: its `VERSION`, whether it `enters` a cell, and its `spellings` of that cell.

In a cell whose size varies, `spellings` is called with the inputs of each batch.
"""
