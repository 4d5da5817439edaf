"""Turns of phrase that bear on whether a sentence is a lesson. The ranker weighs them; none decides alone."""

import re

from harvest_assets.extract.protocol import Signal


def any_of(*phrases: str) -> re.Pattern[str]:
    """Whole words in any case, with an apostrophe straight, curly or left out."""
    return re.compile(rf"(?<!\w)(?:{'|'.join(phrases)})(?!\w)".replace("'", "['’]?"), re.IGNORECASE)


CLAUSE_START = r"(?:^|(?<=[,;:(–—-] )|(?<=\band )|(?<=\bbut )|(?<=\bso )|(?<=please )|(?<=also ))"
# "Always crashes" and "never got it" tell what happened; a rule goes on with a bare verb.
NOT_A_REPORT = r"(?! (?:\w+[^\Wsu]s|\w{2,}[^\We]ed|\w{3,}ing|mind|the|seen|been|heard|got|did|had|ran|saw)\b)"

STANDING = any_of(
    CLAUSE_START + r"(?:always|never)" + NOT_A_REPORT,
    r"(?:we|you|should|must|to) (?:always|never)" + NOT_A_REPORT,
    r"don't ever|do not ever|from now on|from here on|going forward|moving forward|in (?:the )?future(?=,|$| [pdauwy])",
    r"next time|as a rule|rule of thumb|in general|generally|general rule|by convention|our (?:convention|policy)",
    r"(?:whenever|every time|each time|any ?time) you|for future reference",
    r"ab jetzt|ab sofort|in zukunft|désormais|dorénavant|à partir de maintenant|de ahora en adelante",
    r"a partir de (?:ahora|agora)|d'ora in poi",
)
INSTRUCTIONS_FILE = any_of(
    r"(?:to|in|into|update|updating) (?:the |your |our |my )?[`@]?(?:(?:claude|agents|gemini)[. ]md|\.cursorrules)",
    r"(?:to|in|update) your (?:memory|instructions|rules)|(?:save|add|commit) (?:this|that|it) to memory",
)
REMEMBER = any_of(CLAUSE_START + r"(?:remember(?! wh)|don't forget)", r"(?:you|to) remember|keep in mind|make a note")
HOUSE_WAY = any_of(
    r"(?<!can )(?<!do )(?<!should )(?<!could )(?<!if )(?<!did )(?<!are )(?<!that )(?<!why )"
    r"we (?:don't |do not |only |usually |normally |typically |tend to )?(?:use|follow|support|prefer|care)",
    r"we (?:usually|normally|typically|tend to)|we(?:'re| are) (?:not )?using",
    r"in (?:this|our) (?:repo|repository|project|codebase|code base|team|org)|conventions?",
)
PREFERENCE = any_of(
    r"prefer|preferred|preference|i(?:'d| would) rather|i (?:really )?(?:don't|do not) (?:like|want)",
    r"i (?:hate|dislike)|not a (?:big )?fan|we (?:don't|do not) want|avoid",
)
REPETITION = any_of(
    r"i(?:'ve| have)? (?:already |just )?(?:told|asked) you|(?:as|like) i (?:said|mentioned)|i already said",
    r"how many times|you keep|(?:second|third|fourth) time (?:you|i've|i have)|once again|yet again|^again(?=[,:])",
)
REPROACH = any_of(
    CLAUSE_START + r"(?:stop|quit) \w+ing",
    r"why (?:did|do|are|would|didn't|don't|aren't) you",
    r"you (?:forgot|shouldn't|should not|should have|were supposed|are supposed|must|can't just|broke)",
)
PROHIBITION = any_of(CLAUSE_START + r"(?:don't|do not|no need to|let's not)(?! worry| know| think| see)", r"can we not")
OBLIGATION = any_of(r"should|shouldn't|must|mustn't|make sure|supposed to")
REASON = any_of(r"because|since|otherwise|so that|that way|that's why")
NEGATION = any_of(r"not|no|never|(?:do|does|did|is|are|ca|wo|should|would)n't")
PERSONAL = any_of(r"i|we|you|my|our|your|me|us|let's|please|always|never")
# Numbers, links, paths and identifiers tie a sentence to the work in hand.
SPECIFIC = re.compile(r"(?<!\S)\S*?(?:\d|[a-z][A-Z]|\w[_/(]\w|\w\.(?!md\b)\w\w|--\w)")
ABOUT_TO_ACT = re.compile(r"(?:\b(?:let me|i['’]ll|i['’]m going to)\b(?! know)[^.?!\n]{0,160}[.:…]*|:)$", re.IGNORECASE)
CORRECTION = any_of(r"^(?:no|nope|nah|wrong|actually)", r"instead|rather than|that's (?:not|wrong)|(?<=, )not")
DECISION = any_of(
    r"we(?:'ve| have)? (?:decided|agreed|chose|settled|switched|dropped)|decision(?=:)|we no longer",
    r"we(?:'re| are|'ll| will) (?:going with|sticking|staying|standardi[sz]ing|switching|moving away)",
)
FRUSTRATION = any_of(r"ugh+|argh+|wtf|ffs|damn|dammit|fuck\w*|seriously|annoying|frustrat\w+|come on|how many times")
FOR_NOW = any_of(
    r"for now|right now|yet|today|tonight|this time|for the moment|at the moment|temporarily|just this once",
    r"(?:for|in|on) this (?:one|pr|task|branch|change|session|commit|ticket|run|step|conversation|chat|review)",
)
QUESTION = re.compile(
    r"[?？]\W{0,8}$|^(?:(?:and|but|so|ok|okay|also),? )?(?:what|why|how|where|which|is|are|does|did|do (?:we|you))\b",
    re.IGNORECASE,
)
# Words whose meaning lies in an earlier turn.
POINTS_BACK = any_of(
    r"^(?:\w+,? ){0,3}(?:it|it's|them|they|those|these)",
    r"(?:this|that)(?= (?:to|in|into|again|for|from|is|was|one|way|anymore|file|function|test)\b|\W*$)",
    r"^(?:this|that)(?! (?:repo|repository|project|codebase|machine|team|app|service|library))|that's",
    r"there(?=\W*$)|the above|option \w|the (?:first|second|other|same) one",
)

# A sentence that opens so gives the reason for the one before, or what to do in its place.
FOLLOWS_ON = any_of(r"^(?:use|instead|otherwise|because|just|it|it's|they|they're|that|that's)")
# A sentence that opens so is the tail of the one before, and cannot open a lesson.
AFTERTHOUGHT = any_of(r"^(?:since|because|otherwise|which)(?!.*,)")
# What leads up to a lesson and is no part of it. No text matches two branches, which would take exponential time.
PREAMBLE = re.compile(
    r"(?:(?:alright|yes|yep|no|nope|nah|hmm+|ah|ugh|well|wait|great|cool|thanks|actually|again|important|reminder"
    r"|remember|to be clear|i (?:already )?told you(?: before| already)?|(?:as|like) i said)[,.:!]+\s+"
    r"|(?:ok|okay|yeah|oh|and|but|so|also|btw|fyi)[,.:!]*\s+|remember to (?=always|never)|[-–—,]\s+)+",
    re.IGNORECASE,
)
OUTRIGHT_RULE = re.compile(
    rf"^(?:{PREAMBLE.pattern})?(?:(?:please|rule|in this (?:repo|project|codebase))[,:]? )*"
    r"(?:(?:we |you must |you should )?(?:always|never)|don['’]?t ever|(?P<dated>from now on|going forward))\b",
    re.IGNORECASE,
)

SIGNALS: dict[Signal, tuple[re.Pattern[str], ...]] = {
    "repetition": (REPETITION,),
    "correction": (CORRECTION, REPROACH, PROHIBITION),
    "decision": (DECISION,),
    "frustration": (FRUSTRATION,),
    "standing_rule": (STANDING,),
}


def signals_in(text: str) -> list[Signal]:
    return [signal for signal, cues in SIGNALS.items() if any(cue.search(text) for cue in cues)]


def is_about_to_act(agent_message: str) -> bool:
    """Whether the agent's message ends by announcing a step: a prompt right after it cut the agent short."""
    return bool(ABOUT_TO_ACT.search(agent_message.rstrip()[-200:]))


# Words that tell how far a sentence reaches: to all work in the project, or only to the thing on the screen.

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
