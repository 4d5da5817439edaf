"""What a model is shown of a project, and how its answer becomes sightings."""

EXTRACTION = "extraction"  # The purpose of those calls.
AGENT = "agent"  # The extractor of what came through `harvest read`.
ALL_READ = "Nothing is unread in this project. To go through what was found: harvest audit"
