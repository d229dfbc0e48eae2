import { agent, type LanguageModel } from 'belay-agents';
import { z } from 'zod';
import { chooseModel } from '../support/model.ts';
import { Part, Policy } from './insurer.ts';
import { standIns } from './stand-ins.ts';
import { getPolicy, payOut, priceRepair, readHandbook } from './tools.ts';

/** The model that BELAY_MODEL names, or else a stand-in. */
function modelsOf(name: keyof typeof standIns): { model: LanguageModel; fallback?: LanguageModel } {
  const { model, fallback } = chooseModel(process.env);
  if (process.env.BELAY_MODEL?.trim()) return { model, fallback };
  return { model: standIns[name], fallback: { ...standIns[name], provider: 'second-stand-in' } };
}

const Report = z.object({ story: z.string().min(1) });

export const intake = agent({
  name: 'intake',
  ...modelsOf('intake'),
  instructions: `You take reports of damage to cars. Ask until you know which part is damaged and have a photo of it.
Then finish with what happened, in one sentence.`,
  conversational: true,
  stream: true,
  outputSchema: Report,
});

export const damage = agent({
  name: 'damage',
  ...modelsOf('damage'),
  instructions:
    'Say which part is damaged, and price its repair. Escalate if the photo does not show what was reported.',
  inputSchema: Report,
  tools: [priceRepair],
  outputSchema: z.object({ part: Part, costCents: z.int().positive() }),
});

export const cover = agent({
  name: 'cover',
  ...modelsOf('cover'),
  instructions: "Read the customer's policy, and say what it covers and what the excess is.",
  tools: [getPolicy],
  outputSchema: Policy,
});

const terms = agent({
  name: 'terms',
  description: "Answers a question about the policy's terms",
  ...modelsOf('terms'),
  instructions: 'Answer from the handbook, in a sentence or two.',
  tools: [readHandbook],
});

export const settler = agent({
  name: 'settler',
  ...modelsOf('settler'),
  instructions: `Tell the customer the offer in your message. Put their questions on the policy to "terms". When they agree,
call payOut, and then finish as "paid". If they say that another part is damaged, finish as "reassess".`,
  inputSchema: z.object({
    claimId: z.string(),
    part: Part,
    costCents: z.int(),
    excessCents: z.int(),
    amountCents: z.int(),
  }),
  tools: [terms, payOut],
  conversational: true,
  stream: true,
  outputSchema: z.object({ outcome: z.enum(['paid', 'reassess']) }),
});
