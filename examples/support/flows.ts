import { flow, type Plan } from 'belay-agents';
import { type emailCustomer, RESTORE_WINDOW, writes } from './actions.ts';
import { planVerifier, replier, replyVerifier, resolver, triage } from './agents.ts';
import { noteOutcome } from './history.ts';
import { Ticket } from './ticket.ts';

/** Agents only read and propose. Nothing is written before `to.commit`, which takes the plan through the gate. */
export const support = flow({
  name: 'support',
  steps: { triage, resolver, verifier: planVerifier, noteOutcome, replier, replyVerifier },
  start: 'triage',
  routes: {
    triage: ({ output, runInput, to }) =>
      output.intents.includes('other') ? to.human(`A ticket for a person: ${runInput.text}`) : to.resolver(output),

    resolver: ({ output, plan, to }) =>
      plan.length === 0 ? to.human(`The resolver proposed nothing: ${output.summary}`) : to.verifier(output),

    // It runs only on a pass.
    verifier: ({ plan, to }) => to.commit(inSafeOrder(plan), { then: 'noteOutcome' }),

    noteOutcome: ({ output: notes, to }) => to.commit(notes, { then: 'replier' }),

    // The replier has no route, so its words go to its verifier, which holds them against the ledger.
    replyVerifier: ({ output: body, runInput, to }) =>
      to.commit([{ action: 'emailCustomer', input: { subject: `Your case ${runInput.caseId}`, body } }]),
  },
});

/** A fixed answer needs no model. It is still a write, so it takes the same gate. */
export const lateReply = flow({
  name: 'lateReply',
  inputSchema: Ticket,
  steps: { explainWindow },
  start: 'explainWindow',
  routes: { explainWindow: ({ output, to }) => to.commit(output) },
});

function explainWindow({ caseId }: Ticket): Plan<typeof emailCustomer> {
  const subject = `Case ${caseId} cannot be reopened`;
  const body = `A closed case can be restored for ${RESTORE_WINDOW}, and that window has closed. Please open a new case.`;
  return [{ action: 'emailCustomer', input: { subject, body } }];
}

function inSafeOrder<Step extends { action: string }>(plan: Step[]): Step[] {
  return writes.flatMap(({ name }) => plan.filter(({ action }) => action === name));
}
