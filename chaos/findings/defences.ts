// What the definitions on a run's path have already. A deployment may run other code than the config at hand, so there
// only the journal tells, and what it cannot show is undefined.
import type { ActionSpec } from '../../src/define/action.ts';
import type { Agent } from '../../src/define/agent.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import { agentOf, agentsIn } from '../../src/define/steps.ts';
import type { ToolSpec } from '../../src/define/tool.ts';
import { isRecord } from '../../src/values/json.ts';
import type { Judged } from '../drill/measured.ts';
import type { Outcome } from '../drill/session.ts';
import { entriesOf, type Traced } from '../drill/trace.ts';
import { stepAt } from './changes.ts';

/** What a remedy is derived from. */
export interface Inquiry {
  judged: Judged;
  defences: Defences;
  /** Of every input. */
  baselines: readonly Outcome[];
}

export class Defences {
  readonly #baseline: Outcome;
  readonly #catalog: Catalog | undefined;

  constructor(baseline: Outcome, catalog?: Catalog) {
    this.#baseline = baseline;
    this.#catalog = catalog;
  }

  action(name: string): ActionSpec | undefined {
    return this.#catalog?.find(this.#baseline.run, 'action', name)?.spec;
  }

  tool(name: string): ToolSpec | undefined {
    return this.#catalog?.find(this.#baseline.run, 'tool', name)?.spec;
  }

  /** By the name of its step, or its own. */
  agent(step: string): Agent | undefined {
    const { run } = this.#baseline;
    return agentOf(this.#catalog?.step(run, step)) ?? this.#catalog?.find(run, 'agent', step);
  }

  /** As the user's code calls it. */
  nameOf(step: string): string {
    return this.agent(step)?.name ?? step.replace(/.*\./, '');
  }

  isAgent(step: string): boolean {
    return this.#entriesAt(step).some(({ kind }) => kind === 'model-reply');
  }

  /** Only an agent with an `outputSchema` calls `finish`. */
  endsOnText(step: string): boolean {
    const agent = this.agent(step);
    if (agent) return !agent.spec.outputSchema;
    return this.isAgent(step) && !this.#entriesAt(step).some(({ data }) => 'finished' in data);
  }

  hasVerifier(step: string): boolean {
    const { run, trace } = this.#baseline;
    const flow = this.#catalog?.flow(run);
    if (flow) return agentsIn(flow.spec.steps.values()).some(({ spec }) => spec.verifies?.author === this.nameOf(step));
    const next = entriesOf(trace, 'message').flatMap(({ data: { message } }) =>
      message.from === step ? message.to : [],
    );
    return next.some((to) => this.isVerifier(to));
  }

  isVerifier(step: string): boolean {
    return this.#entriesAt(step).some((entry) => {
      const output = entry.kind === 'call-result' && entry.data.finished?.output;
      return isRecord(output) && Object.keys(output).sort().join() === 'reason,verdict';
    });
  }

  #entriesAt(step: string): Traced[] {
    const { trace } = this.#baseline;
    return entriesOf(trace).filter((entry) => stepAt(trace, entry) === step);
  }
}
