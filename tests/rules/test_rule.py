"""What a rule declares, and how its messages reach the findings."""

import re

import pytest

from preflight.message import FilePath, Message, Option
from preflight.model.facts import Facts
from preflight.model.findings import Severity
from preflight.model.loads import Traits
from preflight.model.observations import Observation
from preflight.rules import needs
from preflight.rules.engine import judge
from preflight.rules.messages import combined
from preflight.rules.outcomes import Note, Skipped
from preflight.rules.registry import RULES
from preflight.rules.rule import ForPythonDataset, Phase, rule
from tests.rules.support import evidence


def declared(severity=Severity.WARNING, **declarations):
    texts = {"meaning": "Odd.", "why": "Bad.", "remedy": "Fix the file."}
    declare = rule("odd", severity, Phase.EXPECTATION, **texts, **declarations)
    return declare(lambda _: [Note("Judged.")])


def test_a_rule_is_skipped_for_the_first_need_that_is_not_met():
    odd = declared(needs=[needs.option("batch_size"), needs.ANNOTATIONS])
    (skipped,) = odd.outcomes(evidence(Facts.blank(1)))
    assert skipped.why.text(keywords=True) == "needs batch_size="
    assert odd.outcomes(evidence(Facts.blank(1), {"batch_size": 2})) == [
        Skipped("needs annotations")
    ]


def test_a_rule_judges_a_python_dataset_only_if_it_says_so():
    data = evidence(Facts.blank(1))
    data.facts.loads.traits = Traits(0, 1, is_stream=False)
    assert declared().adapted_to(data).outcomes(data) == [Skipped(needs.FILES.why_skipped)]
    odd = declared(python_dataset=ForPythonDataset(remedy="Fix the sample."))
    assert odd.adapted_to(data).outcomes(data) == [Note("Judged.")]
    assert odd.adapted_to(data).text.remedy == "Fix the sample."
    assert odd.adapted_to(evidence(Facts.blank(1))).text.remedy == "Fix the file."


def test_an_error_and_a_rule_with_a_workaround_stop_training_unless_they_deny_it():
    assert declared(Severity.ERROR).stops_training
    assert declared(workaround="Clip them.").stops_training
    assert not declared().stops_training
    assert not declared(Severity.ERROR, stops_training=False).stops_training


@pytest.mark.parametrize("is_python", [False, True])
def test_no_text_of_a_rule_names_a_flag_in_python(is_python):
    data = evidence(Facts.blank(1))
    if is_python:
        data.facts.loads.traits = Traits(0, 1, is_stream=False)
    for each in RULES:
        text = each.adapted_to(data).text
        reasons = [need.why_skipped for need in each.needs]
        for words in (text.meaning, text.why, text.remedy, text.workaround, *reasons):
            assert not re.search(r"--[a-z]", Message.of(words).text(keywords=True)), text.name


def test_equal_findings_share_one_message_with_its_parts():
    def said():
        return Message("No ", FilePath("/a/St. Mary.jpg"), ".", remedy=["Pass ", Option("root")])

    facts = Facts.blank(50)
    facts.observed[Observation.MISSING_FILE] = {item: said() for item in range(50)}
    findings = judge(evidence(facts)).findings
    assert len(findings.table) == 50
    assert findings.messages == [said()]


def test_combined_messages_keep_each_remedy_once():
    texts = [Message("A.", remedy="Do x."), "B.", Message("C.", remedy="Do x.")]
    message = combined([*texts, Message("D.", remedy="Do y."), "B."])
    assert (message.seen(), message.advice()) == ("A. B. C. D.", "Do x. Do y.")
