import { ArrowLeft } from 'lucide-preact';
import type { VNode } from 'preact';
import { shortCost } from '../../../src/api/cost.ts';
import type { Run, TraceEntry } from '../../../src/api/resources.ts';
import type { Entry } from '../../../src/record/entries.ts';
import { pathOf } from '../data/api.ts';
import { useLoad } from '../data/use-load.ts';
import { useLiveRun } from '../data/use-run.ts';
import { Badge } from '../parts/badge.tsx';
import { FilesOfRun } from '../parts/files.tsx';
import { Quote } from '../parts/quote.tsx';
import { Pending } from '../parts/states.tsx';
import { Elapsed } from '../parts/time.tsx';
import { Value } from '../parts/value.tsx';
import { ShadowNotice } from '../releases/shadow-run.tsx';
import { runStatus } from '../text/statuses.ts';
import { dateAndTime, elapsed } from '../text/time.ts';
import { flowName, label } from '../text/values.ts';
import { WatchedBadge } from '../watching/watched.tsx';
import { RunControls } from './controls.tsx';
import { Conversation } from './conversation.tsx';
import { titleOfCall } from './run-row.tsx';
import { Timeline } from './timeline.tsx';
import { totalsOf } from './visits.ts';
import { Why } from './why.tsx';
import { Writes } from './writes.tsx';

export function RunPage({ id }: { id: string }): VNode {
  // A stream cannot say why it was refused, so the run is read first.
  const first = useLoad<Run>(pathOf('runs', id));
  return (
    <div class="page run-page">
      <a class="back" href="/runs">
        <ArrowLeft /> Runs
      </a>
      {!first.data && <h1 class="unseen">Run</h1>}
      <FilesOfRun.Provider value={id}>
        {first.data ? <LiveRun key={id} first={first.data} /> : <Pending of={first} noun="run" />}
      </FilesOfRun.Provider>
    </div>
  );
}

function LiveRun({ first }: { first: Run }): VNode {
  const { run: live, entries } = useLiveRun(first.id);
  const run = live ?? first;
  const { tokens, modelMs, faults, failures } = totalsOf(entries);
  const about = tokens.isEstimate ? '≈ ' : '';
  const figures = {
    [run.closedAt ? 'Took' : 'So far']: <Elapsed from={run.createdAt} until={run.closedAt} />,
    'Model time': elapsed(modelMs),
    'Tokens in': about + tokens.input.toLocaleString('en'),
    'Tokens out': about + tokens.output.toLocaleString('en'),
    ...(run.cost && { Cost: shortCost(run.cost) }),
    'Failed calls': failures,
    ...(faults > 0 && { 'Injected faults': faults }),
  };
  return (
    <>
      <header class="page-heading">
        <h1>
          <bdi>{run.outside ? titleOfCall(run) : (run.subject ?? label(run.flow))}</bdi>
        </h1>
        <Badge status={runStatus(run)} />
        {run.watched && <WatchedBadge verdict={run.watched} />}
        <RunControls run={run} />
        <p>
          {flowName(run.flow)} · {run.outside ? 'sent' : 'started'} by <bdi>{run.startedBy || 'Belay'}</bdi>
          {run.actor.id !== run.startedBy && <bdi> for {run.actor.id}</bdi>}
          {run.outside && run.subject && <bdi> · {run.subject}</bdi>} · {dateAndTime(run.createdAt)} ·{' '}
          <code>{run.id}</code>
        </p>
      </header>
      <ShadowNotice run={run} />
      <Why run={run} />
      <div class="run-columns">
        <div class="run-summary">
          {!run.outside && (
            // It keeps its room while the journal loads, or the Undo button below would move from under the pointer.
            <dl class="sheet figures" style={live ? undefined : { visibility: 'hidden' }}>
              {Object.entries(figures).map(([name, figure]) => (
                <div key={name} class={name === 'Injected faults' ? 'warn' : undefined}>
                  <dt>{name}</dt>
                  <dd>{figure}</dd>
                </div>
              ))}
            </dl>
          )}
          {run.outside?.kind !== 'tool' && <Writes run={run} />}
          {run.outside?.kind !== 'action' && <Answer run={run} entries={entries} />}
          {live && run.outside && (
            <Conversation run={run} hasMessages={entries.some(({ kind }) => kind === 'conversation')} />
          )}
        </div>
        {live ? <Timeline run={run} entries={entries} /> : <Pending of={{ reload() {} }} noun="timeline" />}
      </div>
    </>
  );
}

/** How the run ended, and the way back from there to its evidence. */
function Answer({ run, entries }: { run: Run; entries: TraceEntry[] }): VNode | null {
  const outputs = (entries as unknown as Entry[]).flatMap((entry) => (entry.kind === 'output' ? [entry.data] : []));
  const basis = outputs.findLast((output) => output.basis.length > 0)?.basis ?? [];
  const answer = run.output ?? run.reply;
  // A plan's receipts say no more than the list of actions does.
  const isReceipts =
    Array.isArray(answer) &&
    answer.length > 0 &&
    answer.every((receipt) => run.actions.some(({ id }) => id === (receipt as { id?: string } | null)?.id));
  const showsAnswer = answer != null && !isReceipts;
  if (!showsAnswer && basis.length === 0) return null;
  return (
    <section class="sheet padded">
      {showsAnswer && <h2>{run.closedAt ? 'The answer' : 'The latest reply'}</h2>}
      {showsAnswer && <Value value={answer} />}
      {basis.length > 0 && <h2>Evidence cited last</h2>}
      {basis.map((citation, index) => (
        <Quote key={index} runId={run.id} citation={citation} />
      ))}
    </section>
  );
}
