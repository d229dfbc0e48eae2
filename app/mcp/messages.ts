// Reads one JSON-RPC message. The SDK's transports would round a long number in a call's arguments, and say nothing.
import {
  ErrorCode,
  isJSONRPCRequest,
  type JSONRPCMessage,
  JSONRPCMessageSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { describeError } from '../../src/errors/errors.ts';
import { roundingIn } from '../../src/values/exact-numbers.ts';

/** A message for the server, or else what its sender is to be told. */
export type Reading = { message: JSONRPCMessage } | { answer: JSONRPCMessage };

export function readMessage(text: string | Uint8Array): Reading {
  const refusal = (code: ErrorCode, message: string): Reading => ({
    answer: { jsonrpc: '2.0', error: { code, message } },
  });
  let json: string;
  let value: unknown;
  try {
    json = typeof text === 'string' ? text : new TextDecoder('utf-8', { fatal: true }).decode(text);
    value = JSON.parse(json);
  } catch (error) {
    return refusal(ErrorCode.ParseError, `That is not JSON: ${describeError(error)}`);
  }
  const { data: message } = JSONRPCMessageSchema.safeParse(value);
  if (!message) return refusal(ErrorCode.InvalidRequest, 'That is not one JSON-RPC message.');
  if (!isJSONRPCRequest(message) || message.method !== 'tools/call') return { message };

  const rounding = roundingIn(json);
  if (!rounding) return { message };
  const result = { isError: true, content: [{ type: 'text', text: `Nothing was done. ${rounding}.` }] };
  return { answer: { jsonrpc: '2.0', id: message.id, result } };
}
