import type { VNode } from 'preact';
import type { Page, Run, RunSummary } from '../../../src/api/resources.ts';
import { pathOf, withQuery } from '../data/api.ts';
import { useLoad } from '../data/use-load.ts';
import { Badge } from '../parts/badge.tsx';
import { Pending } from '../parts/states.tsx';
import { runStatus } from '../text/statuses.ts';
import { titleOfCall } from './run-row.tsx';

const CALLS_SHOWN = '8';

export function conversationPath(runId: string): string {
  return withQuery('/runs', { conversationOf: runId });
}

/** The other calls of an outside agent's conversation. */
export function Conversation({ run, hasMessages }: { run: Run; hasMessages: boolean }): VNode {
  return (
    <section class="sheet padded" aria-label="Conversation">
      <h2>Conversation</h2>
      {!hasMessages && <p class="muted">No messages were sent with this call.</p>}
      {run.outside?.conversation === undefined ? (
        <p class="muted">It names no conversation, so no other call belongs with it.</p>
      ) : (
        <Calls run={run} />
      )}
    </section>
  );
}

function Calls({ run }: { run: Run }): VNode {
  const page = useLoad<Page<RunSummary>>(
    withQuery('/runs', { conversationOf: run.id, mode: run.mode, limit: CALLS_SHOWN }),
  );
  if (!page.data) return <Pending of={page} noun="list" />;
  return (
    <>
      <ul class="actions">
        {page.data.items.toReversed().map((call) => (
          <li key={call.id}>
            <div>
              {call.id === run.id ? (
                <strong>
                  <bdi>{titleOfCall(call)}</bdi>
                </strong>
              ) : (
                <a href={pathOf('runs', call.id)}>
                  <bdi>{titleOfCall(call)}</bdi>
                </a>
              )}
            </div>
            <Badge status={runStatus(call)} />
          </li>
        ))}
      </ul>
      {page.data.next && <a href={conversationPath(run.id)}>All calls of this conversation</a>}
    </>
  );
}
