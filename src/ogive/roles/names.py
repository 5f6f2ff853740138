"""Every list of usual headers and labels, written without case, spaces or punctuation.

A name confirms what a column's contents show, or raises a question where the two disagree. A
misread file is mended where the contents are judged, and not by another word here.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

_PUNCTUATION = re.compile(r"[\W_]+")


@lru_cache(2**16, typed=True)
def plain(header: object) -> str:
    """A header without case, spaces or punctuation."""
    return _PUNCTUATION.sub("", str(header)).casefold()


def is_named(pattern: re.Pattern[str], header: object) -> bool:
    return pattern.fullmatch(plain(header)) is not None


# Persons. The likeliest headers of IDs come first.

_WHO = (
    *("student", "person", "subject", "respondent", "examinee", "candidate", "participant"),
    *("user", "learner", "pupil", "case", "testtaker", "model"),
)
IDS = (
    *("id", "idstud", "cntstuid"),
    *(form.format(who) for form in ("{}id", "id{}", "{}", "{}number", "{}no") for who in _WHO),
    *("pid", "uid", "sid", "name", "studentname", "idnumber", "username", "email", "emailaddress"),
)
ROW_NAMES = ("", "unnamed0", "indexlevel0", "index", "row", "rownames", "rowid")
_IDS = frozenset(IDS + ROW_NAMES)
ENDS_IN_ID = re.compile(r"(?i:.*[\W_]id|id[\W_].*)|.*[a-z]I[Dd]")
"""For a header as it is written."""
PERSONAL = re.compile(
    r"((student|user|candidate)?(first|last|full|sur|given|family|middle|nick|display)?|vor|nach)"
    r"names?|prénom|apellidos?|(student|user)?e?mail(add?ress?e?)?"
    r"|date|timestamp|comments?|notes?|remarks?|id(pop|teach|link|tealin)"
)
_TRAITS = re.compile(
    r"sex|gender|female|male|age|grade|ethnicity|language|duration|file|it(sex|lang\w*)|idgrader?"
    r"|(group|cohort|site)(id|name|code)?"
)
PLACES = re.compile(
    r"(id)?(country|cntry|cnt|cty|region|state|district|stratum|teacher)(id|name|code)?"
    r"|(school|class|classroom|cluster)(name|code)"
)
FORMS = re.compile(
    r"idbook|(test(form)?|exam|paper|book(let)?|form|(key)?version)(id|no|name|code)?"
)
CYCLES = re.compile(r"(id)?(cycle|year|wave|sitting|administration)(id)?")
SAMPLES = re.compile(rf"country|cnt|cty|idcntry|cntryid|{CYCLES.pattern}")
RESULTS = re.compile(
    r"(total|sum|raw|scaled?|test)(score|points)?(se)?|score|points|percent(age|ile|correct)?"
    r"|(n|num|number)?correct|(true)?(theta|ability|eap|wle|mle)(se)?|se"
)
PLAUSIBLE = re.compile(r".*pv\d+[a-z]*|[ab]s[msr][a-z]{3}0?[1-5]")
ANSWERED = "nanswers"

# The sample's design.

SURVEY_WEIGHTS = ("totwgt", "wfstuwt")
WEIGHTS = re.compile(r"(?!jk|rep)[a-z]*(wgt|wt)s?|weights?|w")
ENDS_IN_WEIGHT = re.compile(r"[a-z]+weights?")
OF_THE_SAMPLE = re.compile(
    r"[a-z]*(wgt(s|fac|adj)?\d*|weights?\d+)|wt\d*|w(fstu?r?(wt)?|schgrnrabwt)\d*"
    r"|(sen|rep|sr|orig)wt\d*|jkc?(zone|rep|indic)|wvarstrr|(var)?unit|randunit"
)
FREQUENCIES = ("freq", "frequency", "count", "counts", "n")
JACKKNIVES = (("jkzone", "jkrep"), ("jkczone", "jkcrep"))
SCHOOLS = ("idschool", "cntschid", "schoolid", "school", "schid", "psu", "cluster", "clusterid")
CLASSES = ("idclass", "classid", "classroomid", "classroom", "class")

# Items, and tables with a row for each answer.

_TASKS = ("item", "question", "problem", "exercise", "task", "variable")
AN_ITEM = re.compile(rf".*({'|'.join(_TASKS[:-1])}|essay).*")
NUMBERED_ITEM = re.compile(r"(q|item|question)\d+")
ITEM_COLUMNS = (
    *(what + ending for what in _TASKS for ending in ("", "id", "name", "code")),
    *("qid", "docid", "instanceid", "exampleid", "promptid"),
)
TEST_COLUMNS = ("subject", "task", "subtask", "benchmark", "dataset", "subset", "scenario")
"""Within each of these, questions may be numbered afresh."""
ABOUT_ITEMS = {*ITEM_COLUMNS, *TEST_COLUMNS, "key", "target", "gold", "label", "difficulty"}
ANSWER_COLUMNS = re.compile(
    r"resp|responses?|(item)?score|(is)?correct|answeredcorrectly|answer|choice|value|outcome"
    r"|result|y|acc(uracy)?|exactmatch|passed"
)
RATERS = re.compile(r"(id)?(rater|judge|marker|examiner|assessor|scorer|grader)s?(id|name|no)?")
TASKS = re.compile(rf"{'|'.join(ITEM_COLUMNS)}|(essay|station|prompt|criterion|trait)(id|name)?")
MARKS = re.compile(rf"{ANSWER_COLUMNS.pattern}|marks?|rating|points")
ANSWER_STRINGS = re.compile(r"((answer|response|resp)(s|string|pattern)?)|pattern|string")
MODELS = re.compile(r"(?i)\b(gpt|llama|claude|mi[sx]tral|qwen|gemma|gemini|deepseek)[-_ ]?\w*\d")
"""To be searched for in a header as it is written."""

# The labels of rows that are no person's, without their digits.

KEY_ROW = re.compile(
    r"((answer|scoring|master)?keys?)+|keyanswers?|(correct|right)answers?"
    r"|lösung(en)?|clave|gabarito"
)
POINTS_ROW = re.compile(
    r"(points|marks?)?(possible|available)(points|marks?)?|outof|points|(full|total)marks"
    r"|max(imum)?(possible)?(points|marks?|scores?)?|(max)?punkte"
)
SUMMARY_ROW = re.compile(
    r"(overall|group|class|item|question|grand|column)?(average|mean|avg|total|sum)s?(score)?"
    r"|median|min(imum)?|sd|stdev|stddev|standarddeviation|count|pvalue|difficulty|facility"
    r"|(percent|proportion|number|n)correct|mittelwert|durchschnitt|summe|moyenne|promedio"
)

# Tables with a row for each item: the other names of their columns, the likeliest first.

ITEM = ("item_id", "item_name", "item_code", "question", "question_id", "name", "variable")
FORM = ("test_form", "form_id", "booklet", "idbook", "test", "exam", "paper", "version")
TYPE = ("item_type", "format", "item_format")
OPTIONS = ("n_options", "number_of_options", "num_options", "choices", "n_choices", "alternatives")
SHEET = {
    "item": (*ITEM, "items", "id", "", "Unnamed: 0"),
    "type": TYPE,
    "options": OPTIONS,
    "key": ("keys", "answer_key", "correct_answer", "correct_option", "correct", "answer"),
    "points": ("max_points", "maximum_points", "max_score", "maximum_score", "score_points", "max"),
    "model": ("irt_model", "item_model"),
    "part_of": (),
}
SHEET_OF_FORMS = {
    "form": ("version", "test_form", "booklet"),
    "column": (),
    "order": ("option_order",),
}
ITEM_IDS = re.compile(
    r"(item|question|bank|pool|master|unique|global)+(u*id|code|ref)|u*id|guid|accession.*"
)
REVERSED = re.compile(r"reverse(d|coded|scored|keyed)?")
ITEM_TYPES = {
    "MC": re.compile(r"mcq?|sr|tf|(multiple|single)?choice|selectedresponse|truefalse"),
    "CR": re.compile(r"[se]?cr|oe|(constructed|open|free)response|open(ended)?|shortanswer|essay"),
}
STATUSES = {
    **dict.fromkeys(("scored", "operational"), "scored"),
    **dict.fromkeys(("pretest", "fieldtest", "pilot"), "pretest"),
    **dict.fromkeys(("creditall", "creditforall", "allcredit"), "credit-all"),
    "dropped": "dropped",
}
YES, NO = ("y", "yes", "true", "1", "x"), ("n", "no", "false", "0", "")
GIVES_THE_KEY_AWAY = re.compile(
    r"(?i)(?<![a-z])(solution|rubric|rationale)|key(?!.?(word|stage))|correct|answer|distract|^ans$"
)
"""To be searched for in a header as it is written."""
GROUPINGS = re.compile(
    r".*(content|domain|strand|topic|passage|testlet|unit|block|booklet|form|section|level).*"
)
CALIBRATED = re.compile(
    r"(slope|difficulty|intercept|guess|slip|guessers|chance|asymmetry|origin|step\d+)(se)?"
    r"|se(slope|difficulty|intercept|guess|slip|guessers|asymmetry|step\d+)"
    r"|item|type|options|model|group|n|flags|fullcredit|(unnamed\d+)?"
)
"""What ogive's own item tables say of a calibration."""

_DESCRIPTORS = re.compile(
    "|".join(
        [
            *(each.pattern for each in (PERSONAL, _TRAITS, PLACES, FORMS, SAMPLES, OF_THE_SAMPLE)),
            RATERS.pattern,
            r"(total|sum|raw)(score)?|score|percent|(true)?(theta|ability)|[a-z]*weights?",
            r"pv\d+[a-z]*|[ab]s[msr][a-z]{3}0[1-5]",
            *SCHOOLS,
            *CLASSES,
        ]
    )
)
_NUMBERED = re.compile(r"(\D*)\d(?:.*\d)?(\D*)|(.*[\W_])[^\W\d_]", re.DOTALL)


def names_an_id(header: str) -> bool:
    # An item may be named by a sign alone, such as + or ÷.
    return plain(header) in _IDS if plain(header) else header in ("", "#", "%")


@lru_cache(2**16)
def describes_persons(header: str) -> bool:
    """Whether this is one of the usual headers of something other than an item."""
    return names_an_id(header) or is_named(_DESCRIPTORS, header)


def families(headers: Sequence[str]) -> list[str]:
    """For each header, the pattern that it shares with others, in any language: q* for Q1 and Q2a,
    and q*_time for Q1_time. It is "" for a header that is not numbered."""
    parts = [*map(_around_the_number, headers)]
    counts = Counter(parts)
    patterns = {
        part: part and f"{part[0]}*{part[1] if count > 1 else ''}" for part, count in counts.items()
    }
    return [patterns[part] or "" for part in parts]


@lru_cache(2**16)
def _around_the_number(header: str) -> tuple[str, str] | None:
    if (found := _NUMBERED.fullmatch(header.casefold())) is None:
        return None
    return found[3] or found[1], found[2] if len(found[2] or "") > 2 else ""
