// The entry `belay-agents/ai-sdk`. A review becomes a request for a tool's approval.
import { jsonSchema, type ModelMessage, type Tool, type ToolApprovalResponse, type ToolCallPart } from 'ai';
import type { OfferedTool, Told } from '../api/outside.ts';
import { isRecord } from '../values/json.ts';
import {
  Gate,
  type GateOptions,
  type ModelCall,
  type Requester,
  type ResumeOptions,
  WITHDRAWN,
  withConversation,
} from './gate.ts';

export type { Told } from '../api/outside.ts';
export type { Requester, ResumeOptions } from './gate.ts';

export interface AiSdkOptions<Context> extends GateOptions {
  /** Whom a call is for. It is given the `experimental_context`, or in version 7 the tool's `toolsContext`. */
  identify: (context: Context) => Requester & { conversation: string };
}

export interface AiSdkTools<Context> {
  tools: Record<string, Tool<unknown, Told>>;
  /**
   * Waits for Belay's reviewers, and returns the messages to go on with. A call that `messages` deny is withdrawn. Other
   * tools' requests are left alone, and so are messages in which nothing waits.
   */
  resume(messages: ModelMessage[], options?: ResumeOptions & { context?: Context }): Promise<ModelMessage[]>;
  /** The same, but closes the reviews and does not wait for them. */
  withdraw(messages: ModelMessage[], options?: { context?: Context }): Promise<ModelMessage[]>;
}

const NOT_FOUND =
  'No review of this call was found. If it is still wanted, make the very same call again. That is safe.';

interface CallOptions {
  toolCallId: string;
  messages: ModelMessage[];
  experimental_context?: unknown;
  context?: unknown;
}

/** The tools and actions on an agent's allow-list, as tools for `generateText`, `streamText` and `ToolLoopAgent`. */
export async function belayTools<Context = unknown>(options: AiSdkOptions<Context>): Promise<AiSdkTools<Context>> {
  const gate = new Gate(options);
  const offered = await gate.tools();
  /** Only Belay can say whether a call needs approval, so `needsApproval` makes it, and leaves the answer for `execute`. */
  const answered = new WeakMap<object, Told>();

  function callOf(tool: OfferedTool, input: unknown, { toolCallId, messages, ...rest }: CallOptions): ModelCall {
    const requester = withConversation(options.identify((rest.experimental_context ?? rest.context) as Context));
    // Some models give every call the same id.
    const earlier = partsOf(messages).filter((part) => part.type === 'tool-result' && part.toolCallId === toolCallId);
    return { ...requester, messages: requester.messages ?? messages, tool, input, place: [toolCallId, earlier.length] };
  }

  const toolOf = (tool: OfferedTool): Tool<unknown, Told> => ({
    description: tool.description,
    inputSchema: jsonSchema(tool.inputSchema),
    async needsApproval(input, at) {
      // The SDK asks again when it resumes, and takes a "no" for a sign that the approval was forged.
      if (requestsIn(at.messages).some(({ call }) => call.toolCallId === at.toolCallId)) return true;
      if (!isRecord(input)) return false;
      const { told, waiting } = await gate.ask(callOf(tool, input, at));
      if (!waiting) answered.set(input, told);
      return waiting !== undefined;
    },
    execute: async (input, at) => answered.get(input as object) ?? (await gate.ask(callOf(tool, input, at))).told,
    toModelOutput: ({ output }) => ({ type: output.isError ? 'error-text' : 'text', value: output.text }),
  });

  async function answer(
    messages: ModelMessage[],
    { context, signal, withdraws }: ResumeOptions & { context?: Context; withdraws?: true },
  ): Promise<ModelMessage[]> {
    const answering = requestsIn(messages).map(
      async ({ approvalId, call, response }): Promise<ToolApprovalResponse[]> => {
        const tool = offered.find(({ name }) => name === call.toolName);
        if (!tool) return [];
        const made = callOf(tool, call.input, { toolCallId: call.toolCallId, messages, context });
        const runId = await gate.find(made);
        // To approve only lets the tool run, which tells the model what Belay did.
        const approval = { type: 'tool-approval-response', approvalId, approved: true } as const;
        const denial = (reason: string): ToolApprovalResponse => ({
          ...approval,
          approved: false,
          reason: response?.reason ?? reason,
        });
        if (!runId) return response && !withdraws ? [] : [denial(NOT_FOUND)];
        if (withdraws || response?.approved === false)
          return [(await gate.withdraw(runId, made)) ? denial(WITHDRAWN) : approval];
        await gate.decided(runId, { signal });
        return [approval];
      },
    );
    return withAnswers(messages, (await Promise.all(answering)).flat());
  }

  return {
    tools: Object.fromEntries(offered.map((tool) => [tool.name, toolOf(tool)])),
    resume: (messages, given) => answer(messages, { ...given }),
    withdraw: (messages, given) => answer(messages, { ...given, withdraws: true }),
  };
}

type Part = Exclude<ModelMessage['content'], string>[number];

interface ApprovalRequest {
  approvalId: string;
  call: ToolCallPart;
  response?: ToolApprovalResponse;
}

function partsOf(messages: ModelMessage[]): Part[] {
  return messages.flatMap(({ content }): Part[] => (typeof content === 'string' ? [] : content));
}

/** Those of the model's last reply whose calls have no result yet. */
function requestsIn(messages: ModelMessage[]): ApprovalRequest[] {
  const parts = partsOf(messages.slice(messages.findLastIndex(({ role }) => role !== 'tool')));
  const responses = parts.filter((part) => part.type === 'tool-approval-response');
  const calls = parts.filter((part) => part.type === 'tool-call');
  const results = parts.filter((part) => part.type === 'tool-result');
  return parts
    .filter((part) => part.type === 'tool-approval-request')
    .flatMap(({ approvalId, toolCallId }) => {
      const call = calls.find((part) => part.toolCallId === toolCallId);
      if (!call || results.some((part) => part.toolCallId === toolCallId)) return [];
      return [{ approvalId, call, response: responses.find((part) => part.approvalId === approvalId) }];
    });
}

/** The SDK reads answers only from the last message, so other tools' answers have to stay in it. */
function withAnswers(messages: ModelMessage[], answers: ToolApprovalResponse[]): ModelMessage[] {
  const last = messages.at(-1);
  if (answers.length === 0) return messages;
  if (last?.role !== 'tool') return [...messages, { role: 'tool', content: answers }];
  const isReplaced = (part: Part): boolean =>
    part.type === 'tool-approval-response' && answers.some(({ approvalId }) => approvalId === part.approvalId);
  return messages.with(-1, { ...last, content: [...last.content.filter((part) => !isReplaced(part)), ...answers] });
}
