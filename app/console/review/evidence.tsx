import { Sparkles } from 'lucide-preact';
import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import type { CallEvidence, KnownRead } from '../../../src/api/calls.ts';
import type { Review, ReviewContext } from '../../../src/api/resources.ts';
import { MayReadRun } from '../data/use-run.ts';
import { Badge } from '../parts/badge.tsx';
import { Files } from '../parts/files.tsx';
import { Quote } from '../parts/quote.tsx';
import { Notice } from '../parts/states.tsx';
import { Ago } from '../parts/time.tsx';
import { Value } from '../parts/value.tsx';
import { conversationPath } from '../runs/conversation.tsx';
import { verdictStatus } from '../text/statuses.ts';
import { count } from '../text/time.ts';
import { isRecord, label, percent, summary } from '../text/values.ts';
import { isEqual } from './compare.ts';
import { linesOf, Words } from './words.tsx';

const QUOTES_SHOWN = 2;
const STATEMENTS_SHOWN = 2;
const READS_SHOWN = 2;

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
      {context.outside && <OutsideEvidence call={context.outside} runId={runId} hasWords={said.length > 0} />}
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

function OutsideEvidence({ call, runId, hasWords }: { call: CallEvidence; runId: string; hasWords: boolean }): VNode {
  const mayRead = useContext(MayReadRun);
  const reads = call.reads.toReversed().map((read, index) => <Read key={index} read={read} />);
  return (
    <>
      {!hasWords && (
        <section>
          <Notice tone="warn">
            {call.hasMessages
              ? 'The conversation that was sent holds no words of the customer’s'
              : 'No conversation was sent'}
            , so it is not known what the customer asked for.
          </Notice>
        </section>
      )}
      <section>
        <h3>What the agent has read {reads.length > 1 && <span>latest first</span>}</h3>
        {reads.length === 0 && <p class="muted">Belay knows of no read.</p>}
        <Folded items={reads} shown={READS_SHOWN} noun="earlier read" />
        <p class="caption">
          Asked for by the outside agent <bdi>{label(call.agent)}</bdi>.{' '}
          {mayRead && call.conversation !== undefined && (
            <a href={conversationPath(runId)}>All calls of this conversation</a>
          )}
        </p>
      </section>
    </>
  );
}

function Read({ read: { name, input, result, at } }: { read: KnownRead }): VNode {
  return (
    <div class="opinion">
      <p>
        <strong>{label(name)}</strong> <bdi class="muted">{summary(input)}</bdi>
      </p>
      <Value value={result} />
      <p class="caption">
        {at ? (
          <>
            Read through Belay <Ago at={at} />
          </>
        ) : (
          'As the caller sent it. Belay did not make this read.'
        )}
      </p>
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
