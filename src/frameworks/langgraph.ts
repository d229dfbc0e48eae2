// The entry `belay-agents/langgraph`. A review becomes an `interrupt()`.
import { randomUUID } from 'node:crypto';
import { ToolMessage } from '@langchain/core/messages';
import { tool as langChainTool, type StructuredToolInterface, type ToolRunnableConfig } from '@langchain/core/tools';
import {
  getCurrentTaskInput,
  type Interrupt,
  interrupt,
  isGraphInterrupt,
  type LangGraphRunnableConfig,
} from '@langchain/langgraph';
import type { OfferedTool } from '../api/outside.ts';
import { isRecord } from '../values/json.ts';
import { Gate, type GateOptions, type Requester, type ResumeOptions, type Waiting } from './gate.ts';

export type { Requester, ResumeOptions } from './gate.ts';

export interface LangGraphOptions<Context> extends GateOptions {
  /** Whom a call is for, by the graph's `context` and its config. The conversation is by default the `thread_id`. */
  identify?: (context: Context, config: LangGraphRunnableConfig) => Requester;
}

/** The value of an interrupt. */
export interface BelayReview extends Waiting {
  type: 'belay-review';
  /** Of the tool or action. */
  name: string;
  input: unknown;
}

export interface LangGraphTools {
  tools: StructuredToolInterface[];
  /**
   * Takes what `invoke` or `getState` has returned, and waits for Belay's reviewers. Returns the input to go on with, which is
   * `null`, since the tool asks Belay for the decision.
   */
  resume(interrupted: object, options?: ResumeOptions): Promise<null>;
  /** The same, but closes the reviews and does not wait for them. */
  withdraw(interrupted: object): Promise<null>;
}

/** `ToolNode` adds the graph's state. */
type CallConfig = ToolRunnableConfig & LangGraphRunnableConfig & { state?: unknown };

/** The tools and actions on an agent's allow-list, as tools for `ToolNode` and `createAgent`. */
export async function belayTools<Context = unknown>(options: LangGraphOptions<Context>): Promise<LangGraphTools> {
  const gate = new Gate(options);

  async function call(tool: OfferedTool, input: unknown, config: CallConfig): Promise<ToolMessage | string> {
    const { thread_id: thread, checkpoint_ns: task } = config.configurable ?? {};
    const given = options.identify?.(config.context as Context, config);
    const { told, waiting } = await gate.ask({
      ...given,
      conversation: given?.conversation ?? (thread === undefined ? undefined : String(thread)),
      messages: given?.messages ?? messagesOf(config.state ?? (task && getCurrentTaskInput(config))),
      tool,
      input,
      // The namespace names one run of one node, and stays the same when that is replayed.
      place: task ? [task, config.toolCall?.id] : randomUUID(),
      // A node of the user's own may make the same call twice.
      isUnique: config.state !== undefined,
    });
    if (waiting) interruptFor({ type: 'belay-review', ...waiting, name: tool.name, input });
    const id = config.toolCall?.id;
    const status = told.isError ? 'error' : 'success';
    return id ? new ToolMessage({ tool_call_id: id, name: tool.name, content: told.text, status }) : told.text;
  }

  const tools = (await gate.tools()).map((tool) => {
    const fields = {
      name: tool.name,
      description: tool.description,
      schema: tool.inputSchema,
      verboseParsingErrors: true,
    };
    return langChainTool((input: unknown, config: CallConfig) => call(tool, input, config), fields);
  });

  async function each(interrupted: object, settle: (runId: string) => Promise<unknown>): Promise<null> {
    await Promise.all(reviewsIn(interrupted).map(({ runId }) => settle(runId)));
    return null;
  }

  return {
    tools,
    resume: (interrupted, waiting) => each(interrupted, (runId) => gate.decided(runId, waiting)),
    withdraw: (interrupted) => each(interrupted, (runId) => gate.withdraw(runId)),
  };
}

/** Returns only where nothing can be interrupted, as in a graph with no checkpointer. The model is then told that the call waits. */
function interruptFor(review: BelayReview): void {
  try {
    // No answer decides a review, so the graph stays interrupted for as long as that is open.
    for (;;) interrupt(review);
  } catch (error) {
    if (isGraphInterrupt(error)) throw error;
  }
}

function reviewsIn({
  __interrupt__,
  tasks,
}: {
  __interrupt__?: Interrupt[];
  tasks?: { interrupts?: Interrupt[] }[];
}): BelayReview[] {
  const all = __interrupt__ ?? tasks?.flatMap(({ interrupts = [] }) => interrupts) ?? [];
  return all.map(({ value }) => value).filter(isReview);
}

function isReview(value: unknown): value is BelayReview {
  return isRecord(value) && value.type === 'belay-review';
}

function messagesOf(state: unknown): unknown[] | undefined {
  const messages = isRecord(state) ? state.messages : state;
  return Array.isArray(messages) ? messages : undefined;
}
