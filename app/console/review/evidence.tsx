import { Sparkles } from 'lucide-preact';
import type { VNode } from 'preact';
import type { Review, ReviewContext } from '../../../src/api/resources.ts';
import { Badge } from '../parts/badge.tsx';
import { Files } from '../parts/files.tsx';
import { Quote } from '../parts/quote.tsx';
import { Value } from '../parts/value.tsx';
import { verdictStatus } from '../text/statuses.ts';
import { count } from '../text/time.ts';
import { isRecord, label, percent } from '../text/values.ts';
import { isEqual } from './compare.ts';
import { linesOf, Words } from './words.tsx';

const QUOTES_SHOWN = 2;
const STATEMENTS_SHOWN = 2;

type Statement = ReviewContext['statements'][number];

export function Evidence({ review: { context, runId, input, step } }: { review: Review }): VNode | null {
  if (!context) return null;
  const { statements } = context;
  const cited = statements.toReversed().flatMap(({ basis }) => basis);
  const distinct = [...new Map(cited.map((citation) => [`${citation.source} ${citation.quote}`, citation])).values()];
  const said = linesOf(context).filter(({ from }) => from === 'user');
  const inWords = distinct.filter(
    ({ origin, quote }) => origin === 'user' && said.some(({ text }) => text.includes(quote)),
  );
  const quotes = distinct
    .filter((citation) => !inWords.includes(citation))
    // What is out of date must not be folded away.
    .sort((a, b) => Number(Boolean(b.outdated)) - Number(Boolean(a.outdated)))
    .map((citation, index) => <Quote key={index} runId={runId} citation={citation} />);
  // The statement that is itself under review has its own place on the card.
  const opinions = statements
    .filter(({ agent, output }) => agent !== step || !isEqual(output, input))
    .toReversed()
    .map((statement, index) => <Opinion key={index} statement={statement} />);
  return (
    <div class="evidence">
      <Words context={context} quotes={inWords.map(({ quote }) => quote)} />
      {context.files && (
        <section>
          <h3>Files</h3>
          <Files of={context.files} />
        </section>
      )}
      {quotes.length > 0 && (
        <section>
          <h3>
            Evidence cited <span>checked against its source</span>
          </h3>
          <Folded items={quotes} shown={QUOTES_SHOWN} noun="more quote" />
        </section>
      )}
      {opinions.length > 0 && (
        <section>
          <h3>
            What the agents say{' '}
            <span class="by-model">
              <Sparkles /> written by a model
            </span>
          </h3>
          <Folded items={opinions} shown={STATEMENTS_SHOWN} noun="earlier statement" />
        </section>
      )}
    </div>
  );
}

function Folded({ items, shown, noun }: { items: VNode[]; shown: number; noun: string }): VNode {
  return (
    <>
      {items.slice(0, shown)}
      {items.length > shown && (
        <details>
          <summary>{count(items.length - shown, noun)}</summary>
          {items.slice(shown)}
        </details>
      )}
    </>
  );
}

function Opinion({ statement: { agent, verifies, output, confidence } }: { statement: Statement }): VNode {
  const { verdict, ...rest } = isRecord(output) ? output : {};
  const isVerdict = verifies !== undefined && typeof verdict === 'string';
  const shown = isVerdict ? rest : output;
  const [only, ...others] = isRecord(shown) ? Object.values(shown) : [];
  const isSentence = others.length === 0 && typeof only === 'string' && only.includes(' ');
  return (
    <div class="opinion">
      <p>
        <strong>{label(agent)}</strong>
        {isVerdict && <Badge status={verdictStatus(verdict)} />}
        {confidence > 0 && <span class="muted">says it is {percent(confidence)} sure</span>}
      </p>
      <Value value={isSentence ? only : shown} />
    </div>
  );
}
