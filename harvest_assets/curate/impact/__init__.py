"""Whether a lesson's mistake came back after the lesson was delivered. It reads the published tables only."""
