"""The steps of the graph as plain functions, and what work is pending."""
