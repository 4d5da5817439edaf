"""Words that tell how far a sentence reaches: to all work in the project, or only to the thing on the screen."""

import re

from harvest_assets.extract.ranker.cues import CLAUSE_START, any_of

TOOL_NAMES = r"npm|pnpm|yarn|bun|pip|uv|poetry|cargo|gradle|mise|makefile|docker|brew|gh|pytest"
# How the work is done outlasts a task. What the product should do ends up in its code.
WAY_OF_WORKING = any_of(
    r"commit(?:s|ting)?|push(?:ing)?|rebas(?:e|ing)|amend(?:ing)?|squash(?:ing)?|stash(?:ing)?|prs|worktrees?|ci",
    r"tests|testing|test suite|mocks?|mocking|fixtures?|lint\w*|formatter|comments|docs|documentation|changelog",
    r"dependenc(?:y|ies)|sub-?agents?|naming|(?:backwards? )?compat\w*|logging|secrets|releases",
    TOOL_NAMES,
)
EVERY_CASE = any_of(
    r"everywhere|anywhere|(?:every|each) time|whenever|by default|consistently|throughout|across the",
    r"(?:all|every|any) (?:of )?(?:our|new|future)|for (?:all|every|any)|usually|normally|ever",
)
CHOICE = any_of(
    r"(?:use|using|prefer|run|go through)\b.{1,80}(?:instead of|rather than|, not|, never)",
    CLAUSE_START + r"(?:don't|do not|stop)\b.{1,80}[,;–—-] (?:just |only |we )?(?:use|run)",
)
SURROUNDINGS = any_of(
    r"(?:my|this|our) (?:machine|laptop|mac|shell|setup|environment|team|company)|i(?:'m| am) (?:on|using)|i use",
    r"(?:is|are) (?:checked out|installed|deployed|hosted|managed|deprecated)|lives? (?:in|at|under)",
    r"fyi|for context|heads up|just so you know|note that",
)
LOOKS = any_of(
    r"padding|margins?|spacing|borders?|shadows?|fonts?|colou?rs?|bold|italics?|icons?|logo|buttons?|\d+px",
    r"cent(?:er|re)e?d?|align\w*|bigger|wider|narrower|taller|darker|lighter|rounded|animations?|sidebar|tooltips?",
)
ON_SCREEN = any_of(
    r"(?:show|display|hide|expand|collapse|highlight|sort|open) (?:the|an?)(?! pr| pull| issue| draft| diff)"
)
PATH = re.compile(r"(?<!\S)\S*/\S*")
PAST_EVENT = any_of(r"was|were|wasn't|weren't|didn't|haven't|hasn't|failed|got|happened|seems?|looks like")
THINKING_ALOUD = any_of(r"maybe|perhaps|i (?:think|guess|wonder|suspect|feel)|probably|might|not sure|if")
# A prompt that dictates the reply, or the very call to make, is trying the agent out or driving it from a script.
DICTATED = any_of(
    r"(?:reply|respond|answer|output|print|say)(?: with)? (?:only|exactly|just|the (?:single )?word|this exact)",
    r"(?:run|call|ask me|use) exactly|(?:this|the) exact (?:line|command|text|string)|verbatim|and nothing else",
    r"do not (?:ask (?:me )?any\w*|use any tools?)|without asking me anything|in one or two sentences|then stop",
    r"(?:use|call) the \w+ tool to|exitplanmode|askuserquestion|todowrite|run_shell_command",
)
