// Shows what a policy would have done to past calls. Of users' code it runs only schemas.
import { asText } from '../../src/values/json.ts';
import { redact, redactText } from '../../src/values/secrets.ts';
import { clip } from '../../src/values/text.ts';
import type { Deployment } from '../runtime.ts';
import { judgeCall, worstOf } from './judge-call.ts';
import type { Outcome, PastCall, Ruling } from './past-call.ts';
import { RunningTotals } from './running-totals.ts';

const EXAMPLES = 3;
const EXAMPLE_CHARS = 300;

type Counts = Record<Outcome, number>;

export interface Example {
  where: string;
  name: string;
  /** The call's input or the message, as text, clipped and without secrets. */
  value: string;
  outcome: Outcome;
  reason?: string;
}

export interface CheckReport extends Pick<Ruling, 'source' | 'id'>, Counts {
  /** What the calls that could not be judged lack. */
  needs: string[];
  examples: Example[];
}

export interface Change {
  from: Outcome;
  to: Outcome;
  count: number;
  examples: Example[];
}

export interface BacktestReport extends Counts {
  /** Its version. */
  policy: string;
  calls: number;
  checks: CheckReport[];
  /** Against the recorded verdicts, of which a log has none. */
  changes: Change[];
  /** How many calls were of actions with guards, which are code and are not run. */
  guardsNotRun: number;
}

const noCounts = (): Counts => ({ denied: 0, held: 0, unjudged: 0, passed: 0 });

export async function backtest(deployment: Deployment, calls: AsyncIterable<PastCall>): Promise<BacktestReport> {
  const { policy, catalog } = deployment;
  const report = { policy: policy.version, calls: 0, ...noCounts(), guardsNotRun: 0 };
  const checks = new Map<string, CheckReport>();
  const changes = new Map<string, Change>();
  function checkOf({ source, id }: Pick<Ruling, 'source' | 'id'>): CheckReport {
    const check = checks.get(`${source}/${id}`) ?? { source, id, ...noCounts(), needs: [], examples: [] };
    checks.set(`${source}/${id}`, check);
    return check;
  }
  // A rule that met no call is listed too: that may be what the user needs to learn.
  for (const { id } of policy.rules) checkOf({ source: 'rule', id });

  const totals = new RunningTotals(policy.totals);
  for await (const call of calls) {
    const rulings = judgeCall(deployment, totals, call);
    const { recorded } = call;
    if (recorded?.isBackground) continue;
    const outcome = worstOf([recorded?.apartFromPolicy ?? 'passed', ...rulings.map((ruling) => ruling.outcome)]);
    report.calls++;
    report[outcome]++;
    if (call.kind === 'action' && catalog.find(call.run.flow ?? '', 'action', call.name)?.spec.guards) {
      report.guardsNotRun++;
    }

    for (const ruling of rulings) {
      const check = checkOf(ruling);
      const seen = ++check[ruling.outcome];
      check.needs.push(...new Set(ruling.needs?.filter((need) => !check.needs.includes(need))));
      if (ruling.outcome !== 'passed' && seen <= EXAMPLES) check.examples.push(exampleOf(call, ruling.outcome, ruling));
    }
    if (recorded && recorded.outcome !== outcome) {
      const key = `${recorded.outcome}/${outcome}`;
      const change = changes.get(key) ?? { from: recorded.outcome, to: outcome, count: 0, examples: [] };
      const cause = rulings.find((ruling) => ruling.outcome === outcome);
      if (++change.count <= EXAMPLES) change.examples.push(exampleOf(call, outcome, cause));
      changes.set(key, change);
    }
  }
  const inOrder = [...checks.values()].sort((a, b) => Number(a.source === 'rule') - Number(b.source === 'rule'));
  return { ...report, checks: inOrder, changes: [...changes.values()] };
}

function exampleOf({ where, name, kind, input, output }: PastCall, outcome: Outcome, ruling?: Ruling): Example {
  const value = clip(asText(redact(kind === 'agent' ? output : input)), EXAMPLE_CHARS);
  const reason = ruling?.needs ? `It needs: ${ruling.needs.join(', ')}.` : ruling?.reason;
  return { where, name: clip(name, 100), value, outcome, reason: reason && clip(redactText(reason), EXAMPLE_CHARS) };
}
