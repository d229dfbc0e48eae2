// Spans for what is known only once it is stored, and for waits, which no process sits through.
import { type Attributes, context, trace } from '@opentelemetry/api';
import type { Catalog } from '../../src/define/catalog.ts';
import { type Fact, verdictsIn } from '../store/telemetry/facts.ts';
import { knownCode } from './error-text.ts';
import { definedName } from './names.ts';
import { aboutRun, activeTracer, contextOfRun, markFailed, startSpan } from './spans.ts';

interface PastSpan {
  name: string;
  attributes?: Attributes;
  /** It began this long ago. */
  durationMs?: number;
  errorType?: string;
  /** It belongs to the run as a whole, and not to the work that happened to end it. */
  isTopLevel?: boolean;
}

export function traceFact(catalog: Catalog, fact: Fact): void {
  const tracer = activeTracer();
  if (!tracer) return;
  const stored = contextOfRun(fact.run);
  const home = trace.getSpanContext(stored);
  const active = trace.getActiveSpan();
  if (!home) return;
  const isAtHome = active?.spanContext().traceId === home.traceId;

  for (const { name, attributes, durationMs = 0, errorType, isTopLevel } of spansOf(catalog, fact)) {
    const parent = isAtHome && !isTopLevel ? aboutRun(fact.run, context.active()) : stored;
    // A decision or an undo comes in a request with a trace of its own. Each of the two points at the other.
    const links = active && !isAtHome ? [{ context: active.spanContext() }] : [];
    const span = startSpan(tracer, { name, attributes, parent, links, startTime: new Date(Date.now() - durationMs) });
    if (errorType) markFailed(span, errorType);
    span.end(new Date());
    // An SDK from before version 1.9 of the API lacks the method.
    if (!isAtHome) active?.addLink?.({ context: span.spanContext() });
  }
}

function spansOf(catalog: Catalog, fact: Fact): PastSpan[] {
  if (fact.is === 'requested') return [{ name: `request ${fact.what}` }];
  if (fact.is === 'run-closed') {
    const { run, ending, durationMs } = fact;
    const attributes = {
      'gen_ai.operation.name': 'invoke_workflow',
      'gen_ai.workflow.name': run.flow,
      'belay.run.status': ending.status,
    };
    const errorType = ending.status === 'failed' ? knownCode(ending.error.code) : undefined;
    return [{ name: `invoke_workflow ${run.flow}`, attributes, durationMs, errorType, isTopLevel: true }];
  }
  if (fact.is === 'review-closed') {
    const attributes = { 'belay.review.id': fact.id, 'belay.review.outcome': fact.outcome };
    return [{ name: `review ${fact.kind}`, attributes, durationMs: fact.durationMs, isTopLevel: true }];
  }
  const move = fact.is === 'action-moved' ? fact.move : undefined;
  if (move && move.kind !== 'write' && move.status === 'approved' && move.attempt === 0) {
    const attributes = { 'belay.action.id': move.id, 'gen_ai.tool.name': definedName(catalog, move.name) };
    return [{ name: `request ${move.kind}`, attributes }];
  }
  return verdictsIn(fact).map(({ name, verdict, fired, policy, watched }) => ({
    name: `verdict ${definedName(catalog, name)}`,
    attributes: {
      'belay.verdict': verdict,
      'belay.verdict.fired': fired,
      'belay.verdict.watched': watched?.verdict,
      'belay.policy.version': policy,
      'belay.action.id': move?.id,
    },
  }));
}
