// The evaluator that needs no language model.
import { type Kind, kindsOf } from '../kinds.ts';
import type { Diagnosis, Dossier, Incident, Rated } from '../messages.ts';
import { percent } from '../text.ts';
import { actionsFor, actionsWithoutCause } from './actions.ts';
import type { Comparison, Constants, Measure } from './anomaly.ts';
import { type Suspect, trace } from './trace.ts';

const MAX_CAUSES = 5;

interface Lead {
  kind: Kind;
  measure: Measure;
  suspects: Suspect[];
}

export function diagnose(incident: Incident, dossier: Dossier, constants: Constants): Rated {
  const { service: root } = incident;
  const { edges, findings, missing } = dossier;
  const cannotTell = (why: string, actions: Diagnosis['actions'] = actionsWithoutCause(incident)): Rated => ({
    summary: `Cannot tell: ${why}`,
    ...{ causes: [], actions, missing, confidence: 0 },
  });
  if (root === undefined) return cannotTell('the alerts name no service.');
  // Without it, every fault in a dependency would look like the service's own.
  if (!edges) return cannotTell('the call graph could not be read.');

  const traffic = new Map([...comparisons(dossier, 'traffic')].map(([service, { now }]) => [service, now]));
  const broken = new Set(findings.filter(showsOutage).map(({ service }) => service));
  const leads = kindsOf(incident).flatMap((kind) =>
    kind.symptoms.map((measure): Lead => {
      const picture = { root, edges, traffic, broken, symptom: comparisons(dossier, measure) };
      return { kind, measure, suspects: trace(picture, constants) };
    }),
  );
  const [lead] = leads.toSorted((a, b) => (b.suspects[0]?.blame ?? -1) - (a.suspects[0]?.blame ?? -1));
  const [top] = lead?.suspects ?? [];
  if (!lead || !top) {
    const looksFine = missing.length === 0 && findings.every(({ bearing }) => bearing !== 'abnormal');
    const actions = actionsWithoutCause(incident, { looksFine });
    const { failed, planned } = dossier.checks;
    const failures = failed > 0 ? `${failed} of ${planned} checks failed, and ` : '';
    return cannotTell(
      `${failures}nothing that was read of ${root} or its dependencies accounts for the alert.`,
      actions,
    );
  }

  const causes = lead.suspects.slice(0, MAX_CAUSES).map((suspect) => ({
    service: suspect.service,
    reason: reasonFor(suspect, lead.measure, broken),
    evidence: findings
      .filter(({ service, bearing }) => service === suspect.service && bearing !== 'normal')
      .toSorted((a, b) => Number(a.bearing === 'context') - Number(b.bearing === 'context'))
      .map(({ text }) => text)
      .slice(0, 10),
  }));
  // An anomaly that only just counts as one may be noise.
  const score = comparisons(dossier, lead.measure).get(top.service)?.score ?? Infinity;
  const strength = broken.has(top.service) ? 1 : 1 - constants.threshold / score;
  const where = top.service === root ? `${root} itself` : `${top.service}, which ${root} depends on`;
  return {
    summary: `The cause is most likely in ${where}.`,
    causes,
    actions: actionsFor(top.service, dossier, lead.kind),
    missing,
    confidence: confidenceIn(top, lead.measure, dossier, strength),
  };
}

function comparisons({ findings }: Dossier, measure: Measure): Map<string, Comparison> {
  return new Map(findings.flatMap(({ service, metric }) => (metric?.measure === measure ? [[service, metric]] : [])));
}

/** A few instances are down in every rolling release, so it takes half of them. */
function showsOutage({ tool, metric, bearing }: Dossier['findings'][number]): boolean {
  return bearing === 'abnormal' && (tool === 'checkDatabases' || (metric?.measure === 'down' && metric.now >= 0.5));
}

function reasonFor({ service, blame }: Suspect, measure: Measure, broken: Set<string>): string {
  if (blame < 0.005) return 'It is affected, but a fault in what it calls accounts for that.';
  if (broken.has(service)) return 'A direct check finds it out of order.';
  return `${percent(blame)} of the rise in ${measure === 'down' ? 'instances down' : measure} leads here, and no further.`;
}

/** A rule of thumb and no probability: `belay calibrate` tells what it is worth on your alerts. */
function confidenceIn(
  top: Suspect,
  measure: Measure,
  { edges = [], findings, checks, missing }: Dossier,
  strength: number,
): number {
  const isSeen = (service: string): boolean =>
    findings.some(
      (finding) =>
        finding.service === service && (finding.metric?.measure === measure || finding.tool === 'checkDatabases'),
    );
  // The fault may lie one step further, in a dependency that nothing was read of or that the graph does not know.
  const isBlind =
    !edges.some((edge) => edge.includes(top.service)) ||
    edges.some(([caller, callee]) => caller === top.service && !isSeen(callee));
  // The releases and the traffic decide on a remedy. Without either, a person should see that one may be due.
  const mayLackRemedy =
    missing.some((gap) => gap.startsWith('listReleases')) ||
    !findings.some(({ metric }) => metric?.measure === 'traffic');
  const confidence = top.blame * strength * (1 - checks.failed / checks.planned) * (isBlind || mayLackRemedy ? 0.5 : 1);
  return Number(confidence.toFixed(2));
}
