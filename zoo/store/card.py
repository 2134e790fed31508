"""Model cards, rendered from the manifest alone."""

import re
from collections.abc import Iterable, Sequence

from zoo.store.manifest import Figure, Manifest


def literal(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return re.sub(r"[\\`*_\[\]<>|#&~$!]", r"\\\g<0>", line)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table."""
    lines = ["| " + " | ".join(map(literal, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def figure_tables(figures: Sequence[Figure]) -> str:
    """The overall figures, a row each, then the slices, a row each. Every figure shows its own n."""
    overall = [(f.name, f.text(), f"{f.n:,}") for f in figures if f.slice == "all"]
    tables = [table(("figure", "value (95% interval)", "n"), overall)] if overall else []
    slices: dict[str, dict[str, Figure]] = {}
    for figure in figures:
        if figure.slice != "all":
            slices.setdefault(figure.slice, {})[figure.name] = figure
    if slices:
        names = list(dict.fromkeys(name for row in slices.values() for name in row))
        rows = [
            (title, *(f"{row[name].text()}, n = {row[name].n:,}" if name in row else "" for name in names))
            for title, row in slices.items()
        ]
        tables.append(table(("", *names), rows))
    return "\n\n".join(tables)


def _section(title: str, points: Sequence[str]) -> list[str]:
    return [f"## {title}", "\n".join(f"- {literal(point)}" for point in points)] if points else []


def _slug(text: str) -> str:
    return '"' + re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-") + '"'


def _front_matter(manifest: Manifest) -> str:
    """The metadata that the Hugging Face hub reads."""
    licences = list(dict.fromkeys(terms.licence for terms in manifest.terms))
    fields = {"license": "mit" if licences == ["MIT"] else "other" if licences else "unknown"}
    if fields["license"] == "other":
        fields["license_name"] = _slug(" and ".join(licences).replace("LicenseRef-", ""))
    fields["library_name"] = "soma-zoo"
    if manifest.pipeline_tag:
        fields["pipeline_tag"] = manifest.pipeline_tag
    fields["tags"] = f"[keras, tensorflow, {_slug(manifest.architecture)}]"
    return "---\n" + "".join(f"{key}: {value}\n" for key, value in fields.items()) + "---\n\n"


def render_card(manifest: Manifest) -> str:
    """The card, as Markdown with front matter."""
    return _front_matter(manifest) + card_text(manifest)


def card_text(manifest: Manifest) -> str:
    """The card without its front matter."""
    facts = [("architecture", manifest.architecture), ("checksum", manifest.identity.checksum)]
    if manifest.parent:
        facts.append(("fine-tuned from", f"{manifest.parent.name} ({manifest.parent.checksum})"))
    if manifest.labels:
        facts.append(("labels", ", ".join(manifest.labels)))
    if manifest.threshold is not None:
        facts.append(("threshold", f"{manifest.threshold:.4f}"))

    blocks = [
        f"# {literal(manifest.name)}",
        literal(manifest.summary),
        table(("model", manifest.name), facts),
    ]
    if manifest.personal:
        blocks.append("**This model holds biometric data of real people.** Its files are owner-only.")
    blocks += [*_section("Enrolment", manifest.enrolment), *_section("Limits", manifest.limits), "## Figures"]
    for part in manifest.measurements:
        blocks += [f"### {literal(part.title)}", literal(part.method), figure_tables(part.figures)]
    if not manifest.measurements:
        blocks.append("Not measured.")
    blocks += _section("Data", manifest.data) + _section("Training", manifest.training)
    blocks += _section("Terms", [f"{terms.licence}: {terms.text}" for terms in manifest.terms])
    return "\n\n".join(blocks) + "\n"
