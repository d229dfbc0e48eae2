import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ReviewContext } from '../../../src/api/resources.ts';
import { splitInput } from '../../../src/record/request.ts';
import { Ago } from '../parts/time.tsx';
import { Value } from '../parts/value.tsx';
import { decisionStatus } from '../text/statuses.ts';
import { count } from '../text/time.ts';
import { plainTitle, summary } from '../text/values.ts';
import { unreadIn } from './choices.ts';

const LINES_SHOWN = 3;
const CHARS_SHOWN = 500;
const ONE_LINE_CHARS = 140;

type Line = Pick<ReviewContext['conversation'][number], 'from' | 'text' | 'files'>;

export function linesOf({ runInput, conversation, outside }: ReviewContext): Line[] {
  // The input of an outside agent's run is the model's own call.
  const { text } = splitInput(outside ? undefined : runInput);
  return [...(text ? [{ from: 'user', text } as const] : []), ...conversation.filter(({ unread }) => !unread)];
}

/** `quotes` are marked where they stand. */
export function Words({ context, quotes }: { context: ReviewContext; quotes: string[] }): VNode | null {
  const { rest } = splitInput(context.outside ? undefined : context.runInput);
  const said = linesOf(context);
  // Marking a whole message would point to nothing.
  const parts = quotes.filter((quote) => !said.some(({ text }) => text.trim() === quote.trim()));
  const lines = said.map((line, index) => <Said key={index} line={line} quotes={parts} />);
  if (lines.length === 0 && rest === undefined) return null;
  const earlier = lines.slice(0, -LINES_SHOWN);
  return (
    <section>
      <h3>
        {lines.length > 0 ? 'The customer’s words' : 'The request'}{' '}
        {parts.length > 0 && <span>cited parts are marked</span>}
        {context.outside && <span>as the caller sent them</span>}
      </h3>
      {earlier.length > 0 && (
        <details>
          <summary>{count(earlier.length, 'earlier message')}</summary>
          {earlier}
        </details>
      )}
      {lines.slice(-LINES_SHOWN)}
      {rest !== undefined &&
        (lines.length > 0 && summary(rest).length < ONE_LINE_CHARS ? (
          <p class="caption">{summary(rest)}</p>
        ) : (
          <div class="panel">
            <Value value={rest} />
          </div>
        ))}
    </section>
  );
}

/** It stands above all else on the card, since it may take the request back. */
export function Unread({ context }: { context: ReviewContext | undefined }): VNode | null {
  const lines = unreadIn(context);
  if (lines.length === 0) return null;
  return (
    <section class="unread" role="alert">
      <h3>The customer has written since this was asked for</h3>
      {lines.map((line, index) => (
        <Said key={index} line={line} quotes={[]} />
      ))}
    </section>
  );
}

/** What colleagues have told the agent, which is what this try has to be held against. */
export function Notes({ context }: { context: ReviewContext | undefined }): VNode | null {
  if (!context?.notes) return null;
  return (
    <section class="notes">
      <h3>What reviewers have told the agent</h3>
      {context.notes.map(({ decision, by, reason, title, at }, index) => (
        <blockquote key={index} class="said">
          <p dir="auto">{reason}</p>
          <p class="caption">
            {decisionStatus(decision)[0]} by <bdi>{by}</bdi> <Ago at={at} />: <bdi>{plainTitle({ title })}</bdi>
          </p>
        </blockquote>
      ))}
    </section>
  );
}

function Said({ line: { from, text, files }, quotes }: { line: Line; quotes: string[] }): VNode {
  const [isWhole, setWhole] = useState(text.length <= CHARS_SHOWN);
  const shown = isWhole ? text : text.slice(0, CHARS_SHOWN);
  return (
    <blockquote class={`said ${from}`}>
      {from === 'agent' && <span class="by-model">Agent, written by a model</span>}
      <p dir="auto">{from === 'agent' ? shown : marked(shown, quotes)}</p>
      {files && <p class="caption">Attached: {summary(files)}</p>}
      {!isWhole && (
        <button type="button" class="link" onClick={() => setWhole(true)}>
          Show {count(text.length - CHARS_SHOWN, 'more character')}
        </button>
      )}
    </blockquote>
  );
}

function marked(text: string, quotes: string[]): (string | VNode)[] {
  const spans = quotes.map((quote) => [text.indexOf(quote), quote.length] as const).filter(([start]) => start >= 0);
  const parts: (string | VNode)[] = [];
  let done = 0;
  for (const [start, length] of spans.sort(([a], [b]) => a - b)) {
    if (start + length <= done) continue;
    parts.push(text.slice(done, start), <mark>{text.slice(Math.max(done, start), start + length)}</mark>);
    done = start + length;
  }
  return [...parts, text.slice(done)];
}
