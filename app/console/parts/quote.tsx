import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import type { Citation } from '../../../src/record/message.ts';
import { pathOf, withQuery } from '../data/api.ts';
import { MayReadRun } from '../data/use-run.ts';
import { label, plainQuote } from '../text/values.ts';

const ORIGINS: Record<string, string> = {
  user: 'From the customer',
  reviewer: 'From a reviewer',
  agent: 'From another agent, which is no proof',
};

/** A checked quote among the words around it. Its source leads to the entry in the run's timeline. */
export function Quote({ runId, citation }: { runId: string; citation: Citation }): VNode {
  const { entry, source, origin, quote, context, outdated } = citation;
  const from = ORIGINS[origin] ?? `From “${label(source)}”`;
  const mayReadRun = useContext(MayReadRun);
  return (
    <figure class="quote">
      <blockquote dir="auto">
        {context?.before}
        <mark title={quote}>{origin === 'tool' && !context ? plainQuote(quote) : quote}</mark>
        {context?.after}
      </blockquote>
      <figcaption>
        {mayReadRun ? <a href={withQuery(pathOf('runs', runId), { entry })}>{from}</a> : from}
        {outdated && <span class="warn"> · Out of date: {outdated}</span>}
      </figcaption>
    </figure>
  );
}
