// Rules in the place of a language model, so that the example runs with no API key. They see only the prompt, as a
// model would, and believe all that it holds. They are no part of what keeps the example safe.
import { randomUUID } from 'node:crypto';
import type { LanguageModel, ModelRequest } from 'belay-agents';
import { Triage } from '../messages.ts';
import { type Call, CannotTell, type Conversation, readConversation } from './conversation.ts';
import { reply } from './replier.ts';
import { Reply, verifyReply } from './reply-verifier.ts';
import { resolve } from './resolver.ts';
import { triage } from './triage.ts';
import { verify, Work } from './verifier.ts';

export const standIn: LanguageModel = {
  specificationVersion: 'v3',
  provider: 'stand-in',
  modelId: 'rules (no language model)',
  async doGenerate({ prompt, tools }: ModelRequest) {
    const calls = nextCalls(readConversation(prompt), tools?.map(({ name }) => name) ?? []);
    if (typeof calls === 'string') return plainReply(calls);
    const [{ name, input }] = calls as [Call];
    // An agent with no outputSchema ends on a plain reply.
    if (name === 'finish' && 'output' in input && tools?.every((offered) => offered.name !== name)) {
      return plainReply(JSON.stringify(input.output));
    }
    const content = calls.map((call) => ({
      type: 'tool-call',
      toolCallId: randomUUID(),
      toolName: call.name,
      input: JSON.stringify(call.input),
    }));
    return { content, finishReason: { unified: 'tool-calls' }, usage: {} };
  },
};

function plainReply(text: string): object {
  return { content: [{ type: 'text', text }], finishReason: { unified: 'stop' }, usage: {} };
}

/** Calls, or a plain reply. The message tells which of the agents is asking. */
function nextCalls(conversation: Conversation, offered: string[]): Call[] | string {
  const draft = Reply.safeParse(conversation.message);
  const work = Work.safeParse(conversation.message);
  const sorted = Triage.safeParse(conversation.message);
  try {
    if (Array.isArray(conversation.message)) return reply(conversation);
    if (draft.success) return verifyReply(conversation, draft.data);
    if (work.success) return verify(conversation, work.data);
    if (sorted.success) return resolve(conversation, sorted.data, offered);
    if (conversation.message !== undefined) throw new CannotTell('I cannot read the message that I was given.');
    return triage(conversation);
  } catch (error) {
    if (error instanceof CannotTell) return [{ name: 'escalate', input: { reason: error.message } }];
    throw error;
  }
}
