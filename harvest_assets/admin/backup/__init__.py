"""Backs up and restores what cannot be rebuilt: the ledger, the archive, the settings and the drafts.

A backup is a plain tar file. Both directions hold the run lock, so the daemon may keep running.
"""
