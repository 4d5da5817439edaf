"""Backs up and restores what cannot be rebuilt: the ledger, the archive and the settings.

A backup is a plain tar file. Both directions hold the run lock, so the daemon may keep running.
"""
