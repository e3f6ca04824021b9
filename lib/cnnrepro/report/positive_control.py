"""Text and tables on the positive control, which is evaluated apart from the papers of a study."""

from cnnrepro.analysis.study import Study
from cnnrepro.analysis.verdicts import Verdict
from cnnrepro.papers.registry import POSITIVE_CONTROLS, get_paper
from cnnrepro.report import claims, curves, ledger
from cnnrepro.report.chapter import Chapter
from cnnrepro.report.rendering import provenance, verdicts
from cnnrepro.report.rendering.markup import Html, join_html, render_details, render_tag

SUCCESS_CONCLUSION = (
    "This code therefore trains an ordinary CIFAR-10 recipe as well as its authors report. That does not test our "
    "reading of the five papers, or the code of their own methods."
)
CONCLUSION_BY_VERDICT = {
    Verdict.REPRODUCED: SUCCESS_CONCLUSION,
    Verdict.EXCEEDED: SUCCESS_CONCLUSION,
    Verdict.INCONCLUSIVE: "These runs do not decide whether this code trains as well as the paper reports.",
    Verdict.NOT_REPRODUCED: (
        "The miss points to a fault in this code or in the assumptions below, which could also affect the accuracies "
        "that we measure for the five papers."
    ),
}


def open_control_chapter(study: Study) -> Chapter:
    """Return the positive control's view of the results directory of `study`."""
    (paper,) = map(get_paper, POSITIVE_CONTROLS)
    control_study = study.select_papers([paper])
    return Chapter(control_study, paper, control_study.select_profile(paper.name))


def format_summary(chapter: Chapter) -> str:
    """Return one sentence with the claimed accuracy of the control's `chapter`, its measurement and its verdict."""
    (result,) = chapter.get_claim_results()
    subject = f"{chapter.paper.title} on CIFAR-10, for which He et al. report {verdicts.format_claimed(result)},"
    if result.verdict == Verdict.NOT_RUN:
        return f"{subject} has not been run yet, so our training code has not been checked against a known result."
    qualifiers = verdicts.format_qualifiers(result)
    verdict = verdicts.format_verdict(result.verdict) + (f" ({qualifiers})" if qualifiers else "")
    return f"{subject} gives {verdicts.format_measurement(result)}: {verdict}."


def render_section(chapter: Chapter) -> Html:
    """Render the evidence, conclusion and learning curves of the control's `chapter` if it is run, and its settings."""
    (result,) = chapter.get_claim_results()
    settings = render_details("Its settings", ledger.settings(chapter, show_stated=True))
    if result.verdict == Verdict.NOT_RUN:
        return join_html(render_tag("p", format_summary(chapter), class_="caution"), settings)
    hardware = provenance.format_hardware_summary(chapter.study, [chapter.paper.name])
    return join_html(
        claims.evidence(chapter),
        render_tag("p", f"{hardware} {CONCLUSION_BY_VERDICT.get(result.verdict, '')}"),
        curves.figure(chapter, list(result.claim.arms), curves.TEST_ACCURACY, caption="Test accuracy during training."),
        settings,
    )
