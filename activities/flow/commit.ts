import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import { relatedView } from '../../runtime/runs/views.ts';
import { proposalIn } from '../../runtime/runs/workflow-calls.ts';
import { actionsOfRun, batchAt } from '../../runtime/store/writes/ledger.ts';
import { askAbout } from '../../runtime/writes/engine.ts';
import { awaitsVerdict, brokenStep } from '../../runtime/writes/next.ts';
import type { Receipt } from '../../src/define/plan.ts';
import { isAgent } from '../../src/define/steps.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { type ActionRow, isInDoubt, isOpen, stands, wasInterrupted } from '../../src/record/action-row.ts';
import { type Entry, ofKind } from '../../src/record/entries.ts';
import { asPayload, BUILT_IN_STEPS } from '../../src/record/message.ts';
import { isMade, stepsOfPlan, THE_PLAN } from '../../src/record/plans.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import { fail } from './failing.ts';
import { attribute, proposalOf, readPlan } from './read-plan.ts';
import { reviewsIn } from './reviews.ts';
import { ask, askToRead, end, type Move, messagesReadIn, outputOf, resume, type Strand } from './strand.ts';
import { distinctWrites, draftOf, gateWrites, haltFor, inCurrentVisit, unwind } from './writes.ts';

/** Every approval first, then the writes in order. A step in doubt holds up the rest, and a failure undoes them. */
export async function commitPlan(strand: Strand): Promise<Move> {
  let plan = await batchAt(strand.runtime.db, strand.run.id, strand.place());
  const before = await stepsBeforeRetry(strand);
  if (plan.length === 0 && before.length > 0) {
    // Each is a new write, with a key and a verdict of its own. No approval is carried over.
    const drafts = before
      .filter((row) => !isMade(row))
      .map(({ name: action, call, messagesRead, ...row }) => ({
        ...draftOf(strand, strand.place(0, call), { ...row, action }),
        messagesRead,
      }));
    plan = await gateWrites(strand, [], drafts);
  } else if (plan.length === 0) {
    const { proposedIn } = strand.run;
    const proposed = (proposedIn && (await proposalIn(strand.runtime.db, proposedIn))?.plan) || [];
    const steps = await readPlan(strand, proposed);
    if (!steps.ok) return ask(failure('message_invalid', `to.commit was given no valid plan. ${steps.problem}`));
    const distinct = distinctWrites(strand, steps.value);
    const messagesRead = messagesReadFor(
      strand,
      distinct.map(({ action }) => action),
    );
    const drafts = distinct.map((step, index) => {
      const unchanged = proposed.find(({ action, input }) => fingerprint({ action, input }) === fingerprint(step));
      return { ...draftOf(strand, strand.place(0, index), unchanged ?? attribute(strand, step)), messagesRead };
    });
    plan = await gateWrites(strand, [], drafts);
  } else if (!brokenStep(plan)) {
    plan = await gateWrites(strand, plan, []);
  }

  const broken = brokenStep(plan);
  const whole = [...before.filter(isMade), ...plan].sort((a, b) => a.call - b.call);
  if (broken) return wasInterrupted(broken) ? handBack(strand, whole, broken) : stopPlan(strand, whole, broken);
  const { now } = strand;
  const current = plan.find((row) => isOpen(row) || row.afterDue);
  if (!current) {
    const earlier = ofKind(sinceLastPlan(strand), 'message').flatMap(({ data }) => data.made ?? []);
    return outputOf([...earlier, ...whole.map((row) => receiptOf(strand, row))] as unknown as Json, { confidence: 1 });
  }
  const undecided = plan.filter((row) => awaitsVerdict(row, now));
  const mustWait = undecided.length > 0 && isOpen(current) && !isInDoubt(current);
  return haltFor(mustWait ? undecided : [current], now) as Move;
}

/** The plan as it stood when its run failed. Empty unless a retry has opened this visit. */
async function stepsBeforeRetry({ runtime, run, opening }: Strand): Promise<ActionRow[]> {
  if (!opening.data.retries) return [];
  return stepsOfPlan(await actionsOfRun(runtime.db, run.id), { ...opening, visit: opening.visit - 1 });
}

/** What the strand has done since it last carried a plan out to its end. */
function sinceLastPlan({ entries }: Strand): Entry[] {
  const commits = ofKind(entries, 'message').filter(({ data }) => data.message.to === BUILT_IN_STEPS.commit);
  const ended = entries.findLastIndex(
    ({ kind, visit }) => kind === 'output' && commits.some((one) => one.visit === visit),
  );
  return entries.slice(ended + 1);
}

/** Of those who had a hand in the plan, the one who finished first, and so has read the fewest messages. */
function firstAuthorOf(strand: Strand, actions: string[]): Entry<'output'> | undefined {
  const steps = new Map(ofKind(strand.entries, 'message').map(({ visit, data }) => [visit, data.message.to]));
  const outputs = ofKind(sinceLastPlan(strand), 'output');
  const latest = outputs.filter((output, index) => {
    const name = steps.get(output.visit) ?? '';
    const step = strand.runtime.catalog.step(strand.run, name);
    const isAuthor = isAgent(step) ? !step.spec.verifies : output.data.plan.length > 0;
    return isAuthor && !outputs.slice(index + 1).some(({ visit }) => steps.get(visit) === name);
  });
  // A step that a route has made goes by the word of the last agent.
  const authors = actions.map(
    (action) => latest.findLast(({ data }) => data.plan.some((write) => write.action === action)) ?? latest.at(-1),
  );
  return latest.find((output) => authors.includes(output));
}

/** Its authors have to have read them, and not only a verifier. If the plan comes again with `made`, a person has. */
function messagesReadFor(strand: Strand, actions: string[]): number {
  const author = strand.opening.data.made ? undefined : firstAuthorOf(strand, actions);
  return messagesReadIn(author ? strand.entries.slice(0, strand.entries.indexOf(author)) : strand.entries);
}

/** The user has written. What was made stands, and the rest waits for the plan's author to read that, or else a person. */
async function handBack(strand: Strand, plan: ActionRow[], interrupted: ActionRow): Promise<Move> {
  const unwound = await unwind(strand, { covers: inCurrentVisit(strand), error: interrupted.error as Failure });
  if ('do' in unwound) return unwound;
  // A step that was open may have failed since.
  if (plan.some(isOpen)) return commitPlan(strand);
  const made = plan.filter((row) => !wasInterrupted(row)).map((row) => receiptOf(strand, row));
  const author = firstAuthorOf(
    strand,
    plan.map(({ name }) => name),
  );
  // From before a wait, the flow would come to that wait again, and its event does not come twice.
  const lastWait = ofKind(strand.entries, 'wait').at(-1)?.visit ?? 0;
  const again = author && author.visit > lastWait ? resume(strand, author.visit) : undefined;
  if (again?.do === 'go') return { do: 'go', opening: { ...again.opening, made } };

  if (strand.here('reviewer-note').length === 0)
    return askToRead(strand, 'A plan is under way', 'Answer to let the rest of the plan go ahead, or reject it.');
  const rest = plan.filter(wasInterrupted).map(({ name, input }) => ({ action: name, input }));
  const { message, next } = strand.opening.data;
  return { do: 'go', opening: { message: { ...message, ...asPayload({ json: rest }) }, next, made } };
}

function receiptOf({ runtime, run }: Strand, row: ActionRow): Receipt {
  const { id, name, input, status } = row;
  const { result } = visibleOutcome(runtime.policy, viewerOf(run), row);
  return {
    id,
    action: name,
    input,
    status: status === 'duplicate' || status === 'cancelled' ? status : 'applied',
    result,
  };
}

async function stopPlan(strand: Strand, plan: ActionRow[], broken: ActionRow): Promise<Move> {
  const cause = `"${broken.title}" was ${broken.undoId ? 'taken back' : broken.status}`;
  const error = failure('not_run', `Its plan stopped, because ${cause}.`);
  const unwound = await unwind(strand, { covers: inCurrentVisit(strand), error, undoBy: THE_PLAN });
  if ('do' in unwound) return unwound;
  const reviews = reviewsIn(strand.entries);

  if (plan.every(({ attempts }) => attempts === 0) && broken.error?.class !== 'environment') {
    const decisions = reviews.flatMap(({ visit, closed }) => (visit === broken.visit && closed?.decision) || []);
    const sentBack = decisions.find(({ decision }) => decision === 'send_back')?.reason;
    const author = proposalOf(strand, broken.name);
    const again = sentBack && author ? resume(strand, author.visit, { text: sentBack }) : undefined;
    return again ?? end('rejected', broken.error ?? error);
  }

  // A retry has closed the reviews of the steps that it kept, which could not be undone.
  const kept = plan.filter((row) => row.visit < broken.visit && stands(row));
  const asked = reviews.filter(
    ({ kind, closed }) => kind === 'undo_failed' && (!closed || closed.decision?.decision === 'resolve'),
  );
  const stuck = [
    ...kept.map((write) => ({ write, error: failure('not_undoable', `"${write.title}" could not be undone.`) })),
    ...unwound.undos.filter(({ error: why }) => why),
  ].filter(({ write }) => !asked.some(({ visit, call }) => visit === write.visit && call === write.call));
  await strand.transaction(async (tx) => {
    const related = stepsOfPlan(await actionsOfRun(tx, tx.runId), strand.opening).map(relatedView);
    for (const { write, error: why = error } of stuck) {
      const reason = { ...why, message: `${why.message} It stands, though its plan stopped: ${cause}.` };
      const content = { kind: 'undo_failed' as const, details: { before: write.before ?? undefined, related } };
      await askAbout({ ...strand.runtime, tx }, write, reason, { ...content, allowed: ['resolve'] });
    }
  });
  return fail(
    strand,
    failure('plan_failed', `The plan stopped, because ${cause}. ${broken.error?.message ?? ''}`.trim()),
  );
}
