"""Reads a packet's text as a model would."""

import re


def lines_with(packet, *words):
    """The ids of the lines that hold any of these."""
    lines = [line for line in packet.split("\n") if re.match(r"L\d", line)]
    return [line.split()[0] for line in lines if any(word in line for word in words)]


def rule(packet, words, text, **fields):
    """A rule that cites every line with these words, in a list; or no rule."""
    return [{"text": text, "lines": lines} | fields] if (lines := lines_with(packet, words)) else []


def lesson_id(packet, text):
    (line,) = [line for line in packet.split("\n") if line.endswith(f") {text}")]
    return line.split()[0]
