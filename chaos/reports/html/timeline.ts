import type { TraceEntry } from '../../../src/api/resources.ts';
import { branchLabels } from '../../../src/record/branches.ts';
import { formatDuration } from '../../../src/time/duration.ts';
import { asText } from '../../../src/values/json.ts';
import { clip } from '../../../src/values/text.ts';
import { entriesOf, type Traced } from '../../drill/trace.ts';
import { describeEntry } from '../describe-entry.ts';
import { html, type Markup, type Tone } from './page.ts';

const VALUE_CHARS = 2000;
const STEPS_SHOWN = 300;

/** A run from top to bottom. A long one keeps its start and its end. */
export function timeline(trace: readonly TraceEntry[]): Markup {
  const startedAt = Date.parse(trace[0]?.at ?? '');
  const show = (value: unknown): string => clip(asText(value), VALUE_CHARS);
  const steps = entriesOf(trace).flatMap((entry) => {
    const [heading, ...details] = describeEntry(entry, show);
    if (heading === undefined) return [];
    if (entry.kind === 'fault' && entry.data.output !== undefined) details.push(`gave ${show(entry.data.output)}`);
    const time = `+${formatDuration(Math.max(0, Date.parse(entry.at) - startedAt))}`;
    const branch = entry.strand === 'main' ? '' : `[${branchLabels(entry.strand).join(' > ')}] `;
    return [step(time, toneOf(entry), branch + heading, details)];
  });
  const over = steps.length - STEPS_SHOWN;
  if (over > 0) steps.splice(STEPS_SHOWN / 2, over, step('', undefined, `${over} steps are left out.`, []));
  return html`<ol class="timeline">${steps}</ol>`;
}

function step(time: string, tone: Tone | undefined, heading: string, details: string[]): Markup {
  return html`<li class="${tone}"><span class="time">${time}</span><div><p>${heading}</p>${
    details.length > 0 && html`<pre>${details.join('\n')}</pre>`
  }</div></li>\n`;
}

function toneOf(entry: Traced): Tone | undefined {
  switch (entry.kind) {
    case 'fault':
      return 'worst';
    case 'model-failure':
      return 'warn';
    case 'model-reply':
      return entry.data.problem && 'warn';
    case 'call-result':
      return entry.data.ok ? undefined : 'warn';
    case 'action':
      if (entry.data.status === 'applied' || entry.data.status === 'undone') return 'calm';
      return entry.data.error || entry.data.status === 'unknown' ? 'warn' : undefined;
    case 'review-opened':
      return 'warn';
    default:
      return undefined;
  }
}
