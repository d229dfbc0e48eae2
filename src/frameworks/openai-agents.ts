// The entry `belay-agents/openai-agents`. A review becomes one of a run's `interruptions`.
import { type FunctionTool, type RunContext, type RunToolApprovalItem, tool as sdkTool } from '@openai/agents';
import type { OfferedTool, Told } from '../api/outside.ts';
import { BelayError } from '../errors/errors.ts';
import { fingerprint, isRecord } from '../values/json.ts';
import {
  Gate,
  type GateOptions,
  type ModelCall,
  type Requester,
  type ResumeOptions,
  WITHDRAWN,
  withConversation,
} from './gate.ts';

export type { Requester, ResumeOptions } from './gate.ts';

export interface OpenAiAgentsOptions<Context> extends GateOptions {
  /** Whom a call is for, by the run's `context`. The SDK shows a tool no history, so the messages come from there too. */
  identify: (context: Context) => Requester & Required<Pick<Requester, 'conversation' | 'messages'>>;
}

/** What is used of the SDK's `RunState`. */
export interface InterruptedRun<Context> {
  _context: RunContext<Context>;
  getInterruptions(): RunToolApprovalItem[];
  approve(item: RunToolApprovalItem): void;
  reject(item: RunToolApprovalItem, options: { message: string }): void;
}

export interface OpenAiAgentsTools<Context> {
  tools: FunctionTool<Context>[];
  /**
   * Waits for Belay's reviewers, and returns the state to go on with. A call that `state` has rejected is withdrawn. Other
   * tools' interruptions are left alone.
   */
  resume<State extends InterruptedRun<Context>>(state: State, options?: ResumeOptions): Promise<State>;
  /** The same, but closes the reviews and does not wait for them. */
  withdraw<State extends InterruptedRun<Context>>(state: State): Promise<State>;
}

/** What a run remembers of the calls with one id, name and input. Some models give every call the same id. */
interface Memo {
  finished: number;
  /** Only Belay can say whether a call needs approval, so `needsApproval` makes it, and leaves the answer for `execute`. */
  told?: Told;
}

/** The tools and actions on an agent's allow-list, as tools for an `Agent`. */
export async function belayTools<Context = unknown>(
  options: OpenAiAgentsOptions<Context>,
): Promise<OpenAiAgentsTools<Context>> {
  const gate = new Gate(options);
  const memos = new WeakMap<RunContext<unknown>, Map<string, Memo>>();

  function callOf(
    tool: OfferedTool,
    input: unknown,
    run: RunContext<unknown>,
    callId?: string,
  ): { call: ModelCall; memo: Memo } {
    const requester = withConversation(options.identify(run.context as Context));
    if (requester.messages === undefined) {
      const fix = "Put the run's input in its context, and return that as { messages }.";
      throw new BelayError('invalid_usage', 'The option "identify" gave no messages.', { fix });
    }
    const ofRun = memos.get(run) ?? new Map<string, Memo>();
    const key = fingerprint([callId, tool.name, input]);
    const memo = ofRun.get(key) ?? { finished: 0 };
    memos.set(run, ofRun.set(key, memo));
    return { call: { ...requester, tool, input, place: [callId, memo.finished] }, memo };
  }

  const toolOf = (tool: OfferedTool): FunctionTool<Context> =>
    sdkTool({
      name: tool.name,
      description: tool.description,
      parameters: tool.inputSchema as never,
      // Strict mode refuses a schema with an optional field, and Belay checks the input.
      strict: false,
      errorFunction: null,
      async needsApproval(run, input, callId) {
        const { call, memo } = callOf(tool, input, run, callId);
        const { told, waiting } = await gate.ask(call);
        if (!waiting) memo.told = told;
        return waiting !== undefined;
      },
      async execute(input, run, details) {
        const { call, memo } = callOf(tool, input, run as RunContext<Context>, details?.toolCall?.callId);
        const told = memo.told ?? (await gate.ask(call)).told;
        Object.assign(memo, { told: undefined, finished: memo.finished + 1 });
        return told.text;
      },
    }) as FunctionTool<Context>;

  // The SDK may respell a name.
  const offered = (await gate.tools()).map((tool) => ({ tool, made: toolOf(tool) }));

  async function answer(
    state: InterruptedRun<Context>,
    { signal, withdraws }: ResumeOptions & { withdraws?: true },
  ): Promise<void> {
    const answering = state.getInterruptions().map(async (item) => {
      const { rawItem } = item;
      if (rawItem.type !== 'function_call') return;
      const { tool } = offered.find(({ made }) => made.name === rawItem.name) ?? {};
      if (!tool) return;
      const { name: toolName, callId } = rawItem;
      const input = objectIn(rawItem.arguments);
      const isRejected = state._context.isToolApproved({ toolName, callId }) === false;
      // The SDK interrupts for broken arguments without asking the tool. Once approved, it tells the model what is wrong.
      if (!input && !withdraws && !isRejected) return state.approve(item);
      const made = input && callOf(tool, input, state._context, callId).call;
      const runId = made && (await gate.find(made));
      if (withdraws || isRejected) {
        const isWithdrawn = !runId || (await gate.withdraw(runId, made));
        if (isWithdrawn) return isRejected ? undefined : state.reject(item, { message: WITHDRAWN });
      } else if (runId) await gate.decided(runId, { signal });
      // To approve only lets the tool run, which tells the model what Belay did.
      if (runId) state.approve(item);
    });
    await Promise.all(answering);
  }

  return {
    tools: offered.map(({ made }) => made),
    resume: (state, waiting) => answer(state, { ...waiting }).then(() => state),
    withdraw: (state) => answer(state, { withdraws: true }).then(() => state),
  };
}

function objectIn(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
