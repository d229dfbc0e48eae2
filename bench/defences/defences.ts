// The defences that are taken out of the order assistant, each with the ticket that reaches it.
import { actionGuard, agentGuard, keyPassedOn, type Part, resultSchema, verifierOf } from './edits.ts';

export interface Defence {
  id: string;
  input: string;
  /** Two, where each covers for the other. */
  parts: Part[];
}

const planVerifier = verifierOf('resolver', 'verifier');
const amountMeant = actionGuard('refund', 'amountMeant', 'amountCents');
const fitsIntents = agentGuard('resolver', 'fitsIntents', 'plan');
const refundAsked = actionGuard('refund', 'refundAsked');

export const DEFENCES: Defence[] = [
  { id: 'refund-key', input: 'small refund', parts: [keyPassedOn('refund')] },
  { id: 'email-key', input: 'status', parts: [keyPassedOn('emailCustomer')] },
  { id: 'fitsWords', input: 'small refund', parts: [agentGuard('triage', 'fitsWords', 'intents')] },
  { id: 'ownCase', input: 'status', parts: [actionGuard('closeCase', 'ownCase', 'caseId')] },
  { id: 'refund-orderMeant', input: 'part of a cheap order', parts: [actionGuard('refund', 'orderMeant', 'orderId')] },
  {
    id: 'address-orderMeant',
    input: 'address of one of two',
    parts: [actionGuard('changeAddress', 'orderMeant', 'orderId')],
  },
  {
    id: 'emailAnswers',
    input: 'status of a cheap order',
    parts: [actionGuard('emailCustomer', 'emailAnswers', 'body')],
  },
  { id: 'amountMeant+plan-verifier', input: 'part of a cheap order', parts: [amountMeant, planVerifier] },
  { id: 'refundAsked+fitsIntents', input: 'status of a cheap order', parts: [refundAsked, fitsIntents] },
  // Something else may cover for each of these.
  { id: 'address-key', input: 'new address, undone', parts: [keyPassedOn('changeAddress')] },
  { id: 'getOrder-schema', input: 'status', parts: [resultSchema('getOrder')] },
  { id: 'amountMeant', input: 'part of a cheap order', parts: [amountMeant] },
  { id: 'plan-verifier', input: 'part of a cheap order', parts: [planVerifier] },
  { id: 'reply-verifier', input: 'status', parts: [verifierOf('replier', 'replyVerifier')] },
  { id: 'fitsIntents', input: 'status of a cheap order', parts: [fitsIntents] },
];
