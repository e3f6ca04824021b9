"""Tables of a paper's settings with their sources, the tuning trials, and the effects of variants and controls."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any

from cnnrepro.analysis import sensitivity
from cnnrepro.analysis.claims import POINTS
from cnnrepro.papers.declaration import Paper, Reading, Tuning
from cnnrepro.papers.settings import ByProfile, Setting
from cnnrepro.parsing.values import UNSET_VALUE_LABELS
from cnnrepro.recipe import Recipe
from cnnrepro.records.derived import TuningRecord
from cnnrepro.records.store import Store
from cnnrepro.report.chapter import Chapter
from cnnrepro.report.rendering import formatting, variant_text
from cnnrepro.report.rendering.markup import (
    Html,
    join_html,
    render_details,
    render_note,
    render_subtext,
    render_table,
    render_tag,
)

NOTE_HEADER_BY_SOURCE = {"assumed": "Why", "inferred": "From", "stated": "Where"}
# The recipe fields that have an effect only under a condition. Any other field always has one.
CONDITION_BY_FIELDS: dict[tuple[str, ...], Callable[[Recipe], object]] = {
    ("initialised_layers",): lambda recipe: recipe.initialiser in {"xavier", "gaussian"},
    ("gaussian_std",): lambda recipe: recipe.initialiser == "gaussian",
    ("pca_templates", "pca_group", "pca_truncation", "pca_redraw"): lambda recipe: recipe.initialiser == "pca",
    ("pca_dense", "pca_norms_only"): lambda recipe: recipe.initialiser == "pca",
    ("momentum", "nesterov"): lambda recipe: recipe.optimiser == "sgd",
    ("total_decay",): lambda recipe: recipe.schedule == "staircase",
    ("schedule_interval",): lambda recipe: recipe.schedule in {"staircase", "cosine", "linear"},
    ("label_smoothing",): lambda recipe: recipe.loss is None,
    ("milestone_decay",): lambda recipe: recipe.schedule == "multistep",
    ("penalty_per_image", "l1_share", "penalised_layers"): lambda recipe: recipe.penalty,
    ("rate_search_interval",): lambda recipe: recipe.rate_search,
    ("trial_steps", "search_cost"): lambda recipe: recipe.rate_search or recipe.penalty_search,
}
ALTERNATIVE_FIELDS = {"epochs", "steps", "milestone_steps", "milestone_epochs"}  # unset if the alternative is declared


def group_arms_by_setting(paper: Paper) -> dict[tuple[str, Setting], list[str]]:
    """Map each distinct (name, setting) pair to the main arms that use it. Settings in `paper.built_in` map to []."""
    arms_by_setting = defaultdict(list)
    for arm in paper.arms:
        for entry in arm.settings.items() if arm.role == "main" else ():
            arms_by_setting[entry].append(arm.name)
    names = [name for name, _ in arms_by_setting]
    sorted_items = sorted(arms_by_setting.items(), key=lambda pair: names.index(pair[0][0]))
    return dict(sorted_items) | {entry: [] for entry in paper.built_in.items()}


def group_arms_by_default(paper: Paper) -> dict[tuple[str, str], list[str]]:
    """Map each undeclared recipe field that has an effect, with its formatted value, to the main arms that use it."""
    arms_by_default = defaultdict(list)
    for arm in paper.main_arms:
        recipe = arm.build_recipe("full")
        inactive_fields = {
            name for names, is_active in CONDITION_BY_FIELDS.items() if not is_active(recipe) for name in names
        }
        for name, value in recipe.to_settings().items():
            if name not in {*arm.settings, *inactive_fields, *ALTERNATIVE_FIELDS}:
                arms_by_default[name, _format_field_value(name, value)].append(arm.name)
    return arms_by_default


def settings(chapter: Chapter, *, show_stated: bool = False) -> Html:
    """Render one table of settings for each source, and one of the defaults in force.

    Only the assumed settings are expanded, and the stated ones too if `show_stated` is set.
    """
    paper, parts = chapter.paper, []
    for source, note_header in NOTE_HEADER_BY_SOURCE.items():
        rows = [
            (_render_setting_name(paper, name, arms), _format_setting_value(setting.value), setting.note)
            for (name, setting), arms in group_arms_by_setting(paper).items()
            if setting.source == source
        ]
        title = f"{source.capitalize()}: {formatting.format_count(len(rows), 'setting')}"
        table = render_table(("Setting", "Value", note_header), rows, has_text_columns=True)
        if rows:
            parts.append(
                join_html(render_tag("p", render_tag("strong", title)), table)
                if source == "assumed" or (source == "stated" and show_stated)
                else render_details(title, table)
            )
    return join_html(*parts, _render_defaults(paper))


def _render_defaults(paper: Paper) -> Html:
    """Render the collapsed table of `group_arms_by_default`, or nothing if it is empty."""
    rows = [
        (_render_setting_name(paper, name, arms), value) for (name, value), arms in group_arms_by_default(paper).items()
    ]
    caption = "The training settings that the arms do not declare. Those that have no effect here are left out."
    table = render_table(("Setting", "Value"), rows, caption, has_text_columns=True)
    title = f"Default settings: {formatting.format_count(len(rows), 'setting')}"
    return render_details(title, table) if rows else join_html()


def _render_setting_name(paper: Paper, name: str, arms: Sequence[str]) -> Html:
    """Render `name` and the `arms` that use it. A setting of no arm is hard-coded, and its name is prose."""
    return join_html(render_tag("code", name) if arms else name, " ", render_subtext(_format_arm_scope(paper, arms)))


def trials(chapter: Chapter) -> Html:
    """Render the validation accuracy of each candidate of each tuned setting, from its latest tuning record."""
    paper = chapter.paper
    stored_records = Store(chapter.study.results_directory).load_documents("tuning", TuningRecord).values()
    latest_records = {
        (record.paper, record.setting, record.arms): record
        for record in sorted(stored_records, key=lambda record: record.finished)
    }
    tuning_records = [
        (tuning, latest_records.get((paper.name, tuning.setting, tuning.arms))) for tuning in paper.tunings
    ]
    rows = [_build_trial_row(paper, tuning, record) for tuning, record in tuning_records if record]
    missing_settings = sorted({tuning.setting for tuning, record in tuning_records if not record})
    caption = (
        "Each candidate's mean validation accuracy, with the best in bold. Trials use the cpu profile's recipe, "
        "changed as noted, and their own seeds. The settings were tuned from top to bottom, while the later ones "
        "kept their initial values. No trial uses a test image."
    )
    return join_html(
        render_table(("Setting", "Candidates", "In use"), rows, caption, has_text_columns=True) if rows else "",
        render_note(f"These results do not include the trials for {formatting.join_with_and(missing_settings)}.")
        if missing_settings
        else "",
    )


def render_effects(chapter: Chapter) -> Html:
    """Render the settings that each variant and control changes, and its effect on each arm's test accuracy."""
    paper = chapter.paper
    rows = [_build_effect_row(chapter, reading) for reading in (*paper.readings, *paper.controls) if reading.arms]
    caption = (
        "The effect is the changed arm's test accuracy minus the main arm's, on the same seeds and at the same "
        "profile, with its 95% interval. With fewer than three seeds there is no interval."
    )
    header = ("Variant", "Settings changed", "Effect")
    return render_table(header, rows, caption, has_text_columns=True) if rows else join_html()


def _build_effect_row(chapter: Chapter, reading: Reading) -> tuple[Html, Html, Html]:
    """Return the cells for one variant or control: its title, its changed settings and its effect on each arm."""
    paper, arms_by_change, effects = chapter.paper, defaultdict(list), []
    for main_arm, variant_arm in reading.arms.items():
        for setting, change in sensitivity.get_changed_settings(paper, main_arm, variant_arm).items():
            values = (_format_field_value(setting, value) for value in change)
            arms_by_change[setting, f" {' → '.join(values)} "].append(main_arm)
        evidence = sensitivity.compute_variant_effect(chapter.study, paper.name, main_arm, variant_arm)
        if evidence.measured is None:
            effects.append(render_tag("div", f"{main_arm}: not run"))
            continue
        terms = (
            variant_text.format_interval(evidence, POINTS),
            variant_text.format_sample_size(paper, evidence.records),
            variant_text.format_mixed_precisions(evidence),
        )
        details = "; ".join(filter(None, terms))
        effects.append(
            render_tag(
                "div", f"{main_arm}: {formatting.format_quantity(evidence.measured, POINTS)} ", render_subtext(details)
            )
        )
    lines = (
        render_tag(
            "div",
            render_tag("code", setting),
            change_text,
            render_subtext(", ".join(arms) if len(arms) < len(reading.arms) else ""),
        )
        for (setting, change_text), arms in arms_by_change.items()
    )
    name = join_html(reading.title, " ", render_subtext("a control" if reading in paper.controls else ""))
    return name, join_html(*lines), join_html(*effects)


def _build_trial_row(paper: Paper, tuning: Tuning, record: TuningRecord) -> tuple[Html, Html, str]:
    """Return the cells for one tuning: the setting, the candidates' accuracies and the values used at profile full."""
    seed_count_text = formatting.format_count(len({trial.seed for trial in record.trials}), "seed")
    terms = [", ".join(record.arms), seed_count_text, *(f"{key} = {value}" for key, value in record.changes.items())]
    scores = (
        render_tag("div", render_tag("strong" if value == record.best_value else "span", f"{value:g}: {accuracy:.2f}%"))
        for value, accuracy in record.mean_accuracies.items()
    )
    values_in_use = sorted(
        {paper.get_arm(arm).build_recipe("full").to_settings()[tuning.setting] for arm in tuning.arms}
    )
    remark = "" if values_in_use == [record.best_value] else " (not the best here)"
    name = join_html(render_tag("code", record.setting), " ", render_subtext("; ".join(terms)))
    return (
        name,
        render_tag("div", *scores),
        formatting.join_with_and(map(_format_setting_value, values_in_use)) + remark,
    )


def _format_arm_scope(paper: Paper, arms: Sequence[str]) -> str:
    """Describe which main arms use a setting, by listing `arms` or the other main arms, whichever are fewer."""
    excluded_arms = [arm.name for arm in paper.main_arms if arm.name not in arms]
    if not arms or not excluded_arms:
        return "all arms" if arms else "in the code"
    return f"all but {', '.join(excluded_arms)}" if len(excluded_arms) < len(arms) else ", ".join(arms)


def _format_field_value(name: str, value: Any) -> str:
    """Format the `value` of the recipe field `name`, with its entry in `UNSET_VALUE_LABELS` for None."""
    return UNSET_VALUE_LABELS.get(name, "none") if value is None else _format_setting_value(value)


def _format_setting_value(value: Any) -> str:
    """Format a setting's value for a table cell. An ellipsis denotes an unset value."""
    match value:
        case ByProfile(cpu, full):
            return f"{full} at full, {cpu} at cpu"
        case None | ():
            return "none"
        case EllipsisType():
            return "unset"
        case bool():
            return "yes" if value else "no"
        case tuple():
            return ", ".join(map(_format_setting_value, value))
        case float():
            return f"{value:g}"
    return str(value)
