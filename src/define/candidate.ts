import { DefinitionChecks } from './checks.ts';
import type { Flow } from './flow.ts';

/** The variant of every run that is on no candidate. */
export const STABLE = 'stable';

/** An entry of the config's `candidates`: the next version of a flow, to try on live traffic. */
export interface Candidate {
  /** The new flow. It has the name of the one that it is to replace. */
  flow: Flow;
  /** Belay keeps figures and rollbacks by version, so change this whenever the flow changes. */
  version: string;
  /** The share of finished runs that it runs again, without writing. Default: 0. */
  shadow?: number;
  /** The share of new runs that it handles for real, up to 0.9. Default: 0. */
  canary?: number;
}

/** Above this, too few stable runs are left to compare with. */
const LARGEST_CANARY = 0.9;

export function checkCandidates(candidates: readonly Candidate[], flows: readonly Flow[]): void {
  for (const [index, candidate] of candidates.entries()) {
    const checks = new DefinitionChecks('Candidate for', candidate?.flow?.name);
    const { flow, version, shadow = 0, canary = 0 } = candidate;
    checks.options(candidate, ['flow', 'version', 'shadow', 'canary']);
    if (flow.kind !== 'flow') checks.fail('flow must be a flow().');
    checks.oneOf(
      "its flow's name",
      flow.name,
      flows.map(({ name }) => name),
    );
    if (candidates.findIndex((other) => other.flow.name === flow.name) < index)
      checks.fail('a flow can have one candidate.');
    if (typeof version !== 'string' || !/^[\w.+-]{1,64}$/.test(version) || version === STABLE) {
      checks.fail(`version must be up to 64 letters, digits, ".", "_", "+" or "-", and not "${STABLE}".`);
    }
    checks.share('shadow', shadow);
    checks.share('canary', canary, LARGEST_CANARY);
  }
}
