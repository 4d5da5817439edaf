"""The daily digest: what went wrong in a day's sessions, what was learnt, and what to do about it.

`library` lists days and loads a digest, `page` renders one, and `routing` turns a finding into a draft.
"""
