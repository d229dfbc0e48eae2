import { randomUUID } from 'node:crypto';
import type { z } from 'zod';
import { callNow } from '../../callbacks/callback.ts';
import { type Action, action, type Guard, type GuardResult } from '../../define/action.ts';
import type { ActionOptions } from '../../define/action-options.ts';
import { DefinitionChecks } from '../../define/checks.ts';
import type { CallContext } from '../../define/context.ts';
import { type Tool, type ToolOptions, tool } from '../../define/tool.ts';
import { BelayError, describeError, Refused } from '../../errors/errors.ts';
import { asText, isRecord } from '../../values/json.ts';
import { check } from '../../values/schema.ts';
import { zodOf } from './schema.ts';
import type { AiSdkTool, ExecutionOptions } from './types.ts';

interface Wrapping {
  /** Default: the tool's own. */
  description?: string;
  /** Whether what the tool threw is a final "no", with nothing written. By default only `Refused` is. */
  refusedIf?: (error: unknown) => boolean;
}

type Taken = 'description' | 'inputSchema' | 'execute';

/** Makes a read of a tool from the AI SDK's `tool()`. It must be safe to repeat. */
export function aiSdkTool<Input, Output>(
  source: AiSdkTool<Input, Output>,
  options: Wrapping & Omit<ToolOptions<z.ZodType<NoInfer<Input>>>, Taken>,
): Tool {
  const checks = new DefinitionChecks('Tool', options?.name);
  const { refusedIf, ...rest } = options;
  const { outputSchema, ...parts } = partsOf(checks, source, options);
  const { needsApproval, toModelOutput } = source;
  if (needsApproval) checks.fail('the AI SDK tool has needsApproval. Wrap it with aiSdkAction, which asks a person.');

  async function execute(input: Input, context: CallContext): Promise<unknown> {
    const call = optionsFor(context);
    const output = await run(source, input, call, { refusedIf, stop: context.signal });
    if (!toModelOutput) return output;
    const valid = await check(outputSchema, output);
    if (!valid.ok) {
      throw new BelayError('result_invalid', `The result of "${rest.name}" breaks its schema: ${valid.problem}.`);
    }
    const { type, value, reason } = await toModelOutput({ toolCallId: call.toolCallId, input, output } as never);
    if (type === 'execution-denied') throw new Refused(reason ?? 'The tool denied the call.');
    if (type.startsWith('error-')) throw new Error(asText(value));
    return value;
  }
  return tool({ ...rest, ...parts, outputSchema: toModelOutput ? undefined : outputSchema, execute });
}

/** Makes a write of a tool from the AI SDK's `tool()`. Its `toolCallId` is the idempotency key. */
export function aiSdkAction<Name extends string, Input, Output, Before = undefined>(
  source: AiSdkTool<Input, Output>,
  options: Wrapping &
    Omit<ActionOptions<Name, z.ZodType<NoInfer<Input>>, Before, NoInfer<Output>, false>, Taken | 'transactional'>,
): Action<Name, Input> {
  const checks = new DefinitionChecks('Action', options?.name);
  const { refusedIf, ...rest } = options;
  const parts = partsOf(checks, source, options);
  const { needsApproval, toModelOutput } = source;
  if (toModelOutput) {
    const problem = 'the AI SDK tool has toModelOutput, but a model is shown the whole receipt of a write.';
    checks.fail(`${problem} If it may see that, pass { ...yourTool, toModelOutput: undefined }.`);
  }
  if (needsApproval && rest.guards?.needsApproval) checks.fail("guards.needsApproval would replace the tool's own.");

  // It is asynchronous only if the tool's own function is, since such a guard is taken to read a state.
  const asking: Guard<Input, Before> = ({ input, runId, actor, subject, runInput, signal }) => {
    const call = optionsFor({ runId, actor, subject, runInput, signal });
    const isNeeded = typeof needsApproval !== 'function' || needsApproval(input as never, call);
    const answer = (asks: unknown): GuardResult => (asks ? { review: 'The tool asks for approval.' } : true);
    return typeof isNeeded === 'boolean' ? answer(isNeeded) : Promise.resolve(isNeeded).then(answer);
  };
  const wrapped = action<Name, z.ZodType<Input>, Before, Output, false, z.ZodType<Output>>({
    ...rest,
    ...parts,
    outputSchema: parts.outputSchema as z.ZodType<Output> | undefined,
    guards: needsApproval ? { ...rest.guards, needsApproval: asking } : rest.guards,
    execute: (input, context) => run(source, input, optionsFor(context, context.idempotencyKey), { refusedIf }),
  });
  // The AI SDK's types tell only what a schema gives.
  return wrapped as Action<Name, Input>;
}

function partsOf<Input>(
  checks: DefinitionChecks,
  source: AiSdkTool<Input, unknown>,
  options: Wrapping & { outputSchema?: z.ZodType },
): { description: string; inputSchema: z.ZodType<Input>; outputSchema?: z.ZodType } {
  if (!isRecord(source as unknown)) checks.fail('the first argument must be a tool() of the AI SDK.');
  if (typeof source.execute !== 'function') {
    checks.fail(
      source.type?.startsWith('provider')
        ? 'the AI SDK tool has no execute. One that the provider runs would pass no gate, so it cannot be used.'
        : 'the AI SDK tool has no execute. Give it one: { ...yourTool, execute }.',
    );
  }
  checks.notOptions(options, ['inputSchema', 'execute', 'transactional']);
  checks.optionalFunctions({ refusedIf: options.refusedIf });
  return {
    description: options.description ?? source.description ?? '',
    inputSchema: zodOf(checks, 'inputSchema', source.inputSchema) as z.ZodType<Input>,
    outputSchema: options.outputSchema ?? (source.outputSchema && zodOf(checks, 'outputSchema', source.outputSchema)),
  };
}

function optionsFor(context: CallContext, toolCallId: string = randomUUID()): ExecutionOptions {
  return { toolCallId, messages: [], abortSignal: context.signal, experimental_context: context };
}

/** Of what a tool yields, the last is its result. A write has no `stop`: it must not be left half done. */
async function run<Input, Output>(
  source: AiSdkTool<Input, Output>,
  input: Input,
  call: ExecutionOptions,
  { refusedIf, stop }: Wrapping & { stop?: AbortSignal },
): Promise<Output> {
  try {
    const returned = await source.execute?.(input, call);
    if (!(Symbol.asyncIterator in Object(returned))) return returned as Output;
    let last: Output | undefined;
    for await (last of returned as AsyncIterable<Output>) stop?.throwIfAborted();
    return last as Output;
  } catch (error) {
    throw callNow('refusedIf', () => refusedIf?.(error)) === true ? new Refused(describeError(error)) : error;
  }
}
