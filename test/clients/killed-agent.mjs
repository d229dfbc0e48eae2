// An application on the AI SDK and the built package. Its model is a scripted stand-in, whose call ids are new each time.
import { randomUUID } from 'node:crypto';
import { generateText } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { belayTools } from 'belay-agents/ai-sdk';
import { createClient } from 'belay-agents/client';

const { url, token, text, input } = JSON.parse(process.argv[2]);
const identity = { conversation: randomUUID(), actor: { id: input.orderId } };
const belay = await belayTools({ client: createClient({ url, token }), agent: 'support', identify: () => identity });
const model = new MockLanguageModelV3({
  doGenerate: {
    content: [{ type: 'tool-call', toolCallId: randomUUID(), toolName: 'refund', input: JSON.stringify(input) }],
    finishReason: { unified: 'tool-calls' },
    usage: { inputTokens: {}, outputTokens: {} },
    warnings: [],
  },
});
const { toolResults } = await generateText({ model, tools: belay.tools, prompt: text });
console.log(toolResults[0].output.text);
