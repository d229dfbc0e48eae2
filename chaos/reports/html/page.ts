// The frame of a report, and the parts that every report is made of. A page is one file that loads and runs nothing.
import { html as escaping, raw } from 'hono/html';
import type { HtmlEscapedString } from 'hono/utils/html';
import { STYLESHEET } from './stylesheet.ts';

export type Tone = 'good' | 'plain' | 'calm' | 'warn' | 'doubt' | 'bad' | 'worst';

interface Frame {
  /** What sort of report it is. */
  kind: string;
  title: string;
  /** Short facts under the title. */
  facts: string[];
  passed: boolean;
  /** One sentence on the whole. */
  summary: string;
  /** Why it did not pass. */
  failures: readonly string[];
  notice?: string;
}

export function page({ kind, title, facts, passed, summary, failures, notice }: Frame, ...sections: Content[]): string {
  const verdict = passed ? 'Passed' : 'Failed';
  return String(html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>${verdict}: ${title} · Belay ${kind}</title>
<style>${raw(STYLESHEET)}</style>
</head>
<body>
<main>
<header>
  <p class="kind">Belay ${kind}</p>
  <h1>${title}</h1>
  <ul class="facts">${facts.map((fact) => html`<li>${fact}</li>`)}</ul>
</header>
<div class="verdict ${passed ? 'good' : 'worst'}">
  <p><strong>${verdict}.</strong> ${summary}</p>
  ${notice !== undefined && html`<p>${notice}</p>`}
  ${failures.length > 0 && html`<ul>${failures.map((failure) => html`<li>${failure}</li>`)}</ul>`}
</div>
${sections}
</main>
</body>
</html>
`);
}

export function section(title: string, note: string, ...content: Content[]): Markup {
  return html`<section><h2>${title}</h2><p class="note">${note}</p>${content}</section>\n`;
}

export function tiles(figures: [label: string, value: string, note: string][]): Markup {
  return html`<dl class="tiles">${figures.map(
    ([label, value, note]) =>
      html`<div><dt>${label}</dt><dd class="value">${value}</dd><dd class="note">${note}</dd></div>`,
  )}</dl>\n`;
}

/** The first cell of a row names it. A heading that starts with "#" is that of a column of numbers. */
export function table(label: string, headings: string[], rows: Content[][]): Markup {
  const align = (column: number): string => (headings[column]?.startsWith('#') ? 'number' : 'text');
  const row = ([name, ...cells]: Content[]): Markup =>
    html`<tr><th scope="row">${name}</th>${cells.map((cell, at) => html`<td class="${align(at + 1)}">${cell}</td>`)}</tr>\n`;
  return html`<div class="table" role="group" aria-label="${label}" tabindex="0"><table>
<thead><tr>${headings.map((text, at) => html`<th scope="col" class="${align(at)}">${text.replace(/^#/, '')}</th>`)}</tr></thead>
<tbody>${rows.map(row)}</tbody></table></div>`;
}

export function badge(text: string, tone: Tone): Markup {
  return html`<span class="badge ${tone}">${text}</span>`;
}

/** Opens without a script. */
export function disclosure(summary: Content, content: Content, { open }: { open: boolean }): Markup {
  return html`<details ${open && 'open'}><summary>${summary}</summary><div class="inside">${content}</div></details>\n`;
}

export type Markup = HtmlEscapedString;
export type Content = Markup | string | number | false | undefined | readonly Content[];

// Direction marks would reorder what a reader sees, and control characters show as nothing.
const UNSEEN = /(?![\t\n\r])[\p{Cc}\u061C\u200E\u200F\u202A-\u202E\u2066-\u2069]/gu;

/** Whatever is put in stays text, unless it is markup already. Quote every attribute. */
export function html(strings: TemplateStringsArray, ...values: Content[]): Markup {
  return escaping(strings, ...values.map(visible)) as Markup;
}

function visible(content: Content): unknown {
  if (Array.isArray(content)) return content.map(visible);
  return typeof content === 'string'
    ? content.toWellFormed().replace(UNSEEN, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`)
    : content;
}
