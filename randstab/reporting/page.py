"""A result as one HTML page that opens offline."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from html import escape

import pandas as pd

from randstab.core.result import ResultData, Section
from randstab.reporting.text import cell, figures_table

_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; color: #1a1a1a; max-width: 84rem;
       margin: 1.2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.4rem; margin: 0 0 .4rem }
h2 { font-size: 1.2rem; margin: 2rem 0 .5rem }
h3 { font-size: 1rem; margin: 1.5rem 0 .3rem; break-after: avoid }
p { margin: .4rem 0; max-width: 70rem }
table { border-collapse: collapse; font-size: .9rem; display: block; overflow-x: auto }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #ddd; text-align: left;
         vertical-align: top }
.number { text-align: right; font-variant-numeric: tabular-nums }
td { white-space: nowrap }
.long { min-width: 16rem; white-space: normal }
.warning { background: #fff4e0; border-left: 4px solid #E69F00; padding: .4rem .8rem }
img { width: 34rem; max-width: 100%; margin-top: 1rem; vertical-align: top }
.verdict { display: grid; grid-template-columns: 10.5rem minmax(0, 1fr); column-gap: 1rem;
           padding: .45rem 0; border-top: 1px solid #ddd; break-inside: avoid }
.verdict dt { font-weight: 600; grid-row: span 2 }
.verdict dd { margin: 0 }
.first { display: grid; grid-template-columns: minmax(0, 1fr) 26rem; column-gap: 1.5rem;
         font-size: .92rem; line-height: 1.35 }
.first img { position: sticky; top: 0; margin: 0 }
.next { color: #0a5a8a }
dl { margin: .7rem 0 }
details { border-top: 1px solid #ccc; padding: .5rem 0 }
summary { cursor: pointer }
summary h2 { display: inline; font-size: 1.05rem }
@media (max-width: 64rem) { .first { display: block } .first img { position: static } }
@media (max-width: 44rem) { .verdict { display: block } }
@media print {
  body { font-size: 10.5pt; margin: 0 }
  details::details-content { content-visibility: visible }
  summary { list-style: none; break-after: avoid }
  table { display: table; font-size: 8pt }
  th, td { padding: .2rem .3rem; white-space: normal }
  thead { break-after: avoid }
  tr, img { break-inside: avoid }
  img { width: 49% }
  .first { display: block; font-size: 9.5pt }
  .verdict { display: grid }
}
"""
_LONG_TEXT = 60


def page(result: ResultData, pictures: Mapping[str, bytes], ids: bool = False) -> str:
    title = escape(f"randstab: {result.study.replace('_', ' ')}")
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    return (
        f'<!doctype html>\n<html lang="en"><head>{head}<title>{title}</title>'
        f"<style>{_STYLE}</style></head>\n<body>\n<h1>{title}</h1>\n"
        f"{body(result, pictures, ids)}\n</body></html>\n"
    )


def body(result: ResultData, pictures: Mapping[str, bytes], ids: bool = False) -> str:
    """`ids` adds the tables' private columns."""

    leading = [name for name, chart in result.charts.items() if chart.leads and result._leading]

    def image(name: str) -> str:
        source = f"data:image/png;base64,{base64.b64encode(pictures[name]).decode()}"
        return f'<img alt="{escape(result.charts[name].title)}" src="{source}">'

    def charts_and_tables(names: list[str]) -> Iterator[str]:
        for name in dict.fromkeys(names):
            if (found := result.tables.get(name)) is not None and len(found.preview):
                hidden = [] if ids else found.preview.columns.intersection(found.private)
                yield f"<h3>{escape(found.title)}</h3>{table(found.preview.drop(columns=hidden))}"
            if name in pictures and name not in leading:
                yield image(name)

    def block(title: str, content: Iterable[str]) -> str:
        heading, inside = f"<h2>{escape(title)}</h2>", "\n".join(content)
        if result._leading:
            return f"<details><summary>{heading}</summary>\n{inside}</details>"
        return f"{heading}\n{inside}"

    parts = [f"<p>{escape(text)}</p>" for text in result._opening]
    if result._leading:
        verdicts = f"<dl>{''.join(map(_verdict, result._leading))}</dl>"
        beside = "".join(map(image, leading))
        parts.append(f'<div class="first">{verdicts}{beside}</div>' if beside else verdicts)
    parts += [f'<p class="warning">{escape(warning.with_code)}</p>' for warning in result.warnings]
    for section in result.sections:
        rest = section.sentences if section.advice is None else section.sentences[1:]
        content = [*(f"<p>{escape(s)}</p>" for s in rest), *charts_and_tables(list(section.parts))]
        if content:
            parts.append(block(section.title, content))
    in_sections = {name for section in result.sections for name in section.parts}
    parts += charts_and_tables(
        [name for name in result.charts | result.tables if name not in in_sections]
    )
    if result.metrics:
        parts.append(block("Figures", [table(figures_table(result))]))
    return "\n".join(parts)


def _verdict(section: Section) -> str:
    advice = f'<dd class="next">Next: {escape(section.advice)}</dd>' if section.advice else ""
    answer = f"<dd>{escape(section.sentences[0])}</dd>"
    return f'<div class="verdict"><dt>{escape(section.title)}</dt>{answer}{advice}</div>'


def table(frame: pd.DataFrame) -> str:
    styles = [_style(column) for _, column in frame.items()]

    def line(tag: str, values: tuple[object, ...]) -> str:
        pairs = zip(styles, values, strict=True)
        return (
            f"<tr>{''.join(f'<{tag}{style}>{escape(cell(v))}</{tag}>' for style, v in pairs)}</tr>"
        )

    lines = [line("td", values) for values in frame.itertuples(index=False)]
    return f"<table><thead>{line('th', tuple(frame.columns))}</thead>{''.join(lines)}</table>"


def _style(column: pd.Series) -> str:
    if column.dtype.kind in "iuf":
        return ' class="number"'
    return ' class="long"' if any(len(cell(value)) > _LONG_TEXT for value in column) else ""
