// One agent on each real framework, behind one interface. The models are scripted stand-ins.
// Every step builds the agent and its tools anew from the saved text, as another process would.
import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { AIMessage } from '@langchain/core/messages';
import { Command, MemorySaver, MessagesAnnotation, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { Agent, RunState, run, setTraceProcessors, setTracingDisabled, Usage } from '@openai/agents';
import { generateText, stepCountIs } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { createAgent } from 'langchain';
import type { Client } from '../../src/api/client.ts';
import * as forAiSdk from '../../src/frameworks/ai-sdk.ts';
import * as forLangGraph from '../../src/frameworks/langgraph.ts';
import * as forOpenAi from '../../src/frameworks/openai-agents.ts';

// Both would otherwise send traces to their makers, on a machine that has a key for that.
setTracingDisabled(true);
setTraceProcessors([]);
for (const name of Object.keys(process.env)) if (/^(LANGSMITH|LANGCHAIN)_/.test(name)) delete process.env[name];

export interface Job {
  client: Client;
  /** The model makes these in turn, and then says "Done." A list is made at once. */
  calls: (Call | Call[])[];
  text: string;
  context: { conversation: string; actor?: { id: string }; subject?: string };
  /** Is filled with the results that the model was last shown. */
  told: string[];
}

type Call = { name: string; input: unknown; id?: string };

/** `approve` and `reject` are the framework's own. Only `approve` goes on without any help from Belay's adapter. */
export type GoOn = 'resume' | 'withdraw' | 'approve' | 'reject';
export type Step = (job: Job, saved?: string, how?: GoOn) => Promise<{ saved: string; isInterrupted: boolean }>;

function nextCalls(job: Job, results: string[]) {
  job.told = results;
  let made = 0;
  const turn = job.calls.map((calls) => [calls].flat()).find((calls) => (made += calls.length) > results.length) ?? [];
  return turn.map((call, index) => ({ id: `call_${results.length + index}`, ...call }));
}

export function aiSdkModel(job: Job) {
  const usage = { inputTokens: {}, outputTokens: {} };
  function reply({ prompt }) {
    const results = prompt.flatMap(({ role, content }) => (role === 'tool' ? content : []));
    const calls = nextCalls(
      job,
      results.map(({ output }) => output.value ?? output.reason),
    );
    const content = calls.map(({ id, name, input }) => ({
      type: 'tool-call',
      toolCallId: id,
      toolName: name,
      input: JSON.stringify(input),
    }));
    return { content, finishReason: { unified: calls.length > 0 ? 'tool-calls' : 'stop' }, usage, warnings: [] };
  }
  return new MockLanguageModelV3({
    doGenerate: async (request) => reply(request),
    async doStream(request) {
      const { content, finishReason } = reply(request);
      return { stream: ReadableStream.from([...content, { type: 'finish', finishReason, usage }]) };
    },
  });
}

export function answering(messages, approved: boolean) {
  const requests = messages.findLast(({ role }) => role === 'assistant').content.filter(({ approvalId }) => approvalId);
  const content = requests.map(({ approvalId }) => ({ type: 'tool-approval-response', approvalId, approved }));
  return [...messages, { role: 'tool', content }];
}

const aiSdk: Step = async (job, saved, how) => {
  const { client, context } = job;
  const belay = await forAiSdk.belayTools({ client, agent: 'support', identify: (given) => given });
  let messages = saved ? JSON.parse(saved) : [{ role: 'user', content: job.text }];
  if (how === 'approve' || how === 'reject') messages = answering(messages, how === 'approve');
  if (how && how !== 'approve') messages = await belay[how === 'withdraw' ? how : 'resume'](messages, { context });
  const settings = {
    model: aiSdkModel(job),
    tools: belay.tools,
    stopWhen: stepCountIs(9),
    experimental_context: context,
  };
  const { response, content } = await generateText({ ...settings, messages });
  const isInterrupted = content.some(({ type }) => type === 'tool-approval-request');
  return { saved: JSON.stringify([...messages, ...response.messages]), isInterrupted };
};

export class ScriptedChat extends BaseChatModel {
  job: Job;
  constructor(job: Job) {
    super({});
    this.job = job;
  }
  _llmType() {
    return 'scripted';
  }
  bindTools = () => this;
  async _generate(messages) {
    const calls = nextCalls(
      this.job,
      messages.filter(({ type }) => type === 'tool').map(({ content }) => content),
    );
    const message = new AIMessage({
      content: calls.length > 0 ? '' : 'Done.',
      tool_calls: calls.map(({ id, name, input }) => ({ id, name, args: input })),
    });
    return { generations: [{ text: '', message }] };
  }
}

export function graphOf({ model, tools, checkpointer }) {
  return new StateGraph(MessagesAnnotation)
    .addNode('model', async ({ messages }) => ({ messages: await model.invoke(messages) }))
    .addNode('tools', new ToolNode(tools))
    .addEdge('__start__', 'model')
    .addConditionalEdges('model', toolsCondition)
    .addEdge('tools', 'model')
    .compile({ checkpointer });
}

const langGraph =
  (build): Step =>
  async (job, saved, how) => {
    const { conversation, ...context } = job.context;
    const belay = await forLangGraph.belayTools({ client: job.client, agent: 'support', identify: (given) => given });
    const revive = (_, value) => (value?.bytes ? Uint8Array.from(value.bytes) : value);
    const checkpointer = Object.assign(new MemorySaver(), saved && JSON.parse(saved, revive));
    const graph = build({ model: new ScriptedChat(job), tools: belay.tools, checkpointer });
    const config = { configurable: { thread_id: conversation }, context };
    let input: unknown = { messages: [{ role: 'user', content: job.text }] };
    if (how === 'approve') input = new Command({ resume: { approved: true } });
    // LangGraph has no rejection of its own.
    else if (how)
      input = await belay[how === 'resume' ? how : 'withdraw'](await (graph.graph ?? graph).getState(config));
    const { __interrupt__ = [] } = await graph.invoke(input, config);
    const { storage, writes } = checkpointer;
    const spell = (_, value) => (value instanceof Uint8Array ? { bytes: [...value] } : value);
    return { saved: JSON.stringify({ storage, writes }, spell), isInterrupted: __interrupt__.length > 0 };
  };

const openAiAgents: Step = async (job, saved, how) => {
  const belay = await forOpenAi.belayTools({ client: job.client, agent: 'support', identify: (given) => given });
  async function getResponse({ input }) {
    const results = input.filter(({ type }) => type === 'function_call_result').map(({ output }) => output.text);
    const calls = nextCalls(job, results).map(({ id, name, input }) => ({
      type: 'function_call',
      callId: id,
      name,
      arguments: typeof input === 'string' ? input : JSON.stringify(input),
    }));
    const done = {
      type: 'message',
      role: 'assistant',
      status: 'completed',
      content: [{ type: 'output_text', text: 'Done.' }],
    };
    return { usage: new Usage(), output: calls.length > 0 ? calls : [done] };
  }
  const agent = new Agent({ name: 'Support', model: { getResponse }, tools: belay.tools });
  const state = saved && (await RunState.fromString(agent, saved));
  if (how === 'approve' || how === 'reject') for (const item of state.getInterruptions()) state[how](item);
  if (how && how !== 'approve') await belay[how === 'withdraw' ? how : 'resume'](state);
  const result = await (state
    ? run(agent, state)
    : run(agent, job.text, { context: { ...job.context, messages: job.text } }));
  return { saved: result.state.toString(), isInterrupted: result.interruptions.length > 0 };
};

export const FRAMEWORKS = {
  'the AI SDK': aiSdk,
  LangGraph: langGraph(graphOf),
  "LangChain's createAgent": langGraph(createAgent),
  'the OpenAI Agents SDK': openAiAgents,
};
