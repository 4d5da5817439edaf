"""Keeping up unattended, apart from Dagster itself: the process, its pace, its status and the login service."""
