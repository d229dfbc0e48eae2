// Groups a drill's wrong and stuck runs by cause, and gives each cause its shortest reproduction and its remedy.
import type { Catalog } from '../../src/define/catalog.ts';
import { fingerprint } from '../../src/values/json.ts';
import { isBad, type Judged } from '../drill/measured.ts';
import type { Outcome } from '../drill/session.ts';
import { fewest, pinnedRules } from '../drill/shrink.ts';
import { costOf, entriesOf } from '../drill/trace.ts';
import type { RuleSource } from '../rules/rule.ts';
import { commandsFor } from './commands.ts';
import { Defences } from './defences.ts';
import type { Finding, Remedy } from './finding.ts';
import { type Harm, harmOf } from './harm.ts';
import { remediesFor } from './remedies.ts';
import { whatHappened } from './sentence.ts';

export interface FindingOptions {
  /** The definitions that the runs used, if they are known. */
  catalog?: Catalog;
  /** The arguments of `belay drill` that name this drill. Without them, a finding has no commands. */
  commandArguments?: readonly string[];
}

interface Sources extends FindingOptions {
  baselines: readonly Outcome[];
  /** The names of the drill's inputs. */
  inputs: readonly string[];
  /** Plays a run's input with other rules. Undefined once the drill can make no more runs. */
  again?(run: Judged, rules: RuleSource[]): Promise<Judged | undefined>;
  onProgress?(done: number, total: number): void;
}

interface Diagnosis {
  id: string;
  judged: Judged;
  harm: Harm;
  remedies: Remedy[];
}

/** Runs that one finding may spend on its reproduction. */
const MOST_RUNS = 8;
const ALTERNATIVES = 2;

/** The cause with the most runs comes first. */
export async function findingsOf(runs: readonly Judged[], sources: Sources): Promise<Finding[]> {
  const causes = new Map<string, Diagnosis[]>();
  for (const run of runs.filter(isBad).toSorted(shortestFirst)) {
    const diagnosis = await diagnose(run, sources);
    causes.set(diagnosis.id, [...(causes.get(diagnosis.id) ?? []), diagnosis]);
  }
  const findings = new Map<string, Finding>();
  for (const [index, members] of [...causes.values()].entries()) {
    const { diagnosis, rules, confirmed } = await reproduce(members[0] as Diagnosis, sources);
    sources.onProgress?.(index + 1, causes.size);
    // With fewer faults, a run may turn out to have the cause of another finding.
    const { id, judged, harm, remedies } = diagnosis;
    const commands = commandsFor(id, { ...judged, rules }, sources);
    const finding = findings.get(id) ?? {
      id,
      verdict: harm.kind === 'stuck' ? 'stuck' : 'silently_wrong',
      what: whatHappened(harm, judged),
      remedy: remedies[0],
      alternatives: remedies.slice(1, 1 + ALTERNATIVES),
      runs: [],
      reproduction: { input: judged.name, rules, confirmed, ...commands },
    };
    const numbers = [...finding.runs, ...members.map((member) => member.judged.number)];
    findings.set(id, { ...finding, runs: numbers.sort((a, b) => a - b) });
  }
  return [...findings.values()].sort((a, b) => b.runs.length - a.runs.length);
}

/** The fewest faults, then the input that takes the fewest calls. A kill comes last, since it needs workers of its own. */
function shortestFirst(a: Judged, b: Judged): number {
  const faults = ({ outcome }: Judged): number => entriesOf(outcome.trace, 'fault').length;
  const calls = ({ baseline }: Judged): number => costOf(baseline.trace).calls;
  const kills = ({ packRule }: Judged): number => Number(packRule?.fault.kills === true);
  return faults(a) - faults(b) || calls(a) - calls(b) || kills(a) - kills(b) || a.number - b.number;
}

async function diagnose(judged: Judged, { catalog, baselines }: Sources): Promise<Diagnosis> {
  const harm = harmOf(judged);
  const found = await remediesFor(harm, { judged, baselines, defences: new Defences(judged.baseline, catalog) });
  const remedies = found.filter((remedy, index) => found.findIndex((other) => idOf(other) === idOf(remedy)) === index);
  const [fault] = entriesOf(judged.outcome.trace, 'fault');
  const id = remedies[0] ? idOf(remedies[0]) : [harm.kind, harm.action ?? fault?.data.fault].filter(Boolean).join('.');
  return { id, judged, harm, remedies };
}

function idOf({ code, name, option, field }: Remedy): string {
  const isImplied = !['schema', 'limit'].includes(code) && !option.startsWith('undo.');
  return [code, name, !isImplied && option, field].filter(Boolean).join('.');
}

async function reproduce(
  first: Diagnosis,
  sources: Sources,
): Promise<{ diagnosis: Diagnosis; rules: RuleSource[]; confirmed: boolean }> {
  const { judged, harm } = first;
  if (isOwnReproduction(judged)) return { diagnosis: first, rules: judged.rules.map(plain), confirmed: true };

  let [diagnosis, runs] = [first, 0];
  async function breaks(rules: RuleSource[]): Promise<boolean> {
    const run = runs++ < MOST_RUNS ? await sources.again?.(judged, rules) : undefined;
    const found = run && isBad(run) ? await diagnose(run, sources) : undefined;
    if (found?.harm.kind !== harm.kind || found.harm.action !== harm.action) return false;
    diagnosis = found;
    return true;
  }
  const pinned = pinnedRules(judged);
  // Some faults draw which field they change, and a pinned rule draws otherwise than the run did.
  const asDrawn = pinned.map((rule) => (rule.at ? { draws_of_run: judged.number, ...rule } : rule));
  const enough = (await breaks(pinned)) ? pinned : (await breaks(asDrawn)) && asDrawn;
  if (!enough) return { diagnosis, rules: asDrawn.map(plain), confirmed: false };

  const kept = await fewest(enough, breaks);
  const once = kept.map((rule): RuleSource => (rule.at ? { ...rule, schedule: 'once' } : rule));
  const rules = fingerprint(once) !== fingerprint(kept) && (await breaks(once)) ? once : kept;
  return { diagnosis, rules: rules.map(plain), confirmed: true };
}

/** As a search's runs are, since it tries each fault alone before it tries a pair. */
function isOwnReproduction({ rules, outcome, cause = 'fault' }: Judged): boolean {
  const fired = entriesOf(outcome.trace, 'fault').map(({ data }) => data.rule);
  const isCertain = ({ id = '', at, probability, inject }: RuleSource): boolean =>
    at !== undefined && (probability ?? inject.probability ?? 1) === 1 && fired.includes(id);
  return cause === 'fault' && rules.length > 0 && rules.every(isCertain);
}

/** Without what only names or describes it. */
function plain({ id: _id, description: _description, at, ...rule }: RuleSource): RuleSource {
  return at ? { at, ...rule } : rule;
}
