// The policy file's form. Its descriptions reach editors through policy.schema.json, which "npm run schema" writes.

import { z } from 'zod';
import { APPROVAL_DECISIONS, PERMISSIONS } from '../../src/api/resources.ts';
import { DURATION_HINT, parseDuration } from '../../src/time/duration.ts';
import { INVISIBLE } from './yaml-source.ts';

function orRequired(message: string): { error: (issue: { input?: unknown }) => string | undefined } {
  return { error: ({ input }) => (input == null ? undefined : message) };
}

const name = z.string().min(1).max(200);
const names = z
  .union([name, z.array(name).min(1)], orRequired('Write a name, or a list such as [one, other].'))
  .transform((value) => [value].flat());
const list = z.array(name, orRequired('Write a list, such as [one, other] or [].'));

// Unless "roles" declares them, nothing else would notice a role that no token holds.
const role = name.refine(
  (text) => !/[,“”„‘’«»]|^\s|\s$/.test(text) && !INVISIBLE.test(text),
  'Write one role, with no comma, curly quote, invisible character or space around it.',
);

// A bare number is refused: "within: 4" could mean any unit.
const duration = z
  .string({ error: DURATION_HINT })
  .meta({ examples: ['30m', '4h', '4 hours', '7d'] })
  .transform((text, context) => {
    const ms = parseDuration(text);
    if (ms === undefined) context.addIssue({ code: 'custom', message: `"${text}" is no duration. ${DURATION_HINT}` });
    return ms ?? z.NEVER;
  });
const deadline = duration.optional().describe('How long the review stays open. Default 7d.');

const followUp = z.strictObject({
  remindAfter: z
    .union([duration.transform((ms) => [ms]), z.array(duration).max(20)], DURATION_HINT)
    .optional()
    .describe('When reminders go out, counted from the opening of the review.'),
  escalate: z
    .strictObject({ to: role, after: duration })
    .optional()
    .describe('Lets another role decide too, once the review has been open this long.'),
});
export type FollowUp = z.output<typeof followUp>;

// YAML reads "when: true" and "sum: 1" as values, not as text.
const expression = z
  .union(
    [z.string().trim().min(1, 'It is empty.').max(4000), z.boolean(), z.number()],
    orRequired('Write an expression. One that starts with "[" or "{" needs quotes around it.'),
  )
  .transform(String);

const share = z.number(orRequired('Write a number from 0 to 1, such as 0.7.')).min(0).max(1);

const watch = z.boolean(orRequired('Write true or false.')).optional();
const watchRule = watch.describe(
  'true: it stops nothing, and only records what it would have done. false: it is enforced on watched agents too.',
);

const rule = z.strictObject({
  id: name.describe('Names the rule in verdicts, reviews and traces.'),
  on: names.describe('The tools, actions or agents that it judges. On an agent, it judges the outgoing message.'),
  when: expression.optional().describe('A CEL condition. The rule fires if it is true, or fails. Default true.'),
  deny: z.string().min(1).optional().describe('Denies the call, and tells the agent this.'),
  review: z
    .strictObject({
      by: role.describe('The role that decides.'),
      person: expression
        .optional()
        .describe('CEL: the name of one person who decides. "by" stands in if it gives nobody, or the actor.'),
      decisions: z
        .array(z.enum(APPROVAL_DECISIONS))
        .refine((given) => given.includes('approve') && given.includes('reject'), 'It must hold approve and reject.')
        .optional()
        .describe('What the reviewer may decide. Default: all four.'),
      within: deadline,
      otherwise: z.enum(['reject', 'approve']).optional().describe('What happens at the deadline. Default reject.'),
      reason: z.string().optional().describe('What the reviewer is told. Default: the condition.'),
      ...followUp.shape,
      approvals: z.int().min(1).max(5).optional().describe('How many people have to approve. Default 1.'),
      notStarter: z.boolean().optional().describe("Keeps the run's starter and its actor from approving."),
    })
    .optional()
    .describe('Holds the call for a person.'),
  watch: watchRule,
});

const total = z.strictObject({
  on: names.describe('The actions that count.'),
  sum: expression.optional().describe('CEL: what one write adds, from 0 up. Default 1.'),
  per: expression.optional().describe('CEL: keeps one total for each value. Default: one for the tenant.'),
  within: duration.optional().describe('How long an applied write counts. Default: for ever.'),
});

const confidenceGate = z.strictObject({
  on: name.describe('A tool, an action or an agent.'),
  agent: name.optional().describe('Only for this agent, in place of the general gate.'),
  threshold: share.describe('What is stated with less confidence goes to review.'),
  by: role.describe('The role that reviews and audits.'),
  within: deadline,
  ...followUp.shape,
  audit: share.optional().describe('The share of what passes that is audited afterwards. Default 0.'),
  watch: watchRule,
});

const agent = z.strictObject({
  allow: list.describe('The tools and actions that it may use.'),
  watch: watch.describe('true: rules and guards stop none of its calls, and only record what they would have done.'),
});

const grant = z.strictObject({
  allow: list.optional().describe('Tools and actions, by name.'),
  classes: z
    .array(z.enum(['read', 'write', 'execute']))
    .optional()
    .describe('Every tool and action of these classes.'),
});

const fieldsByRole = z.record(role, z.union([name.transform((path) => [path]), list], 'Write a list of fields.'));

const dataView = z.strictObject({
  fields: fieldsByRole.optional().describe('By role, the dotted paths that it sees of a result. "*" is every field.'),
  rows: z.record(role, expression).optional().describe('By role, a CEL condition on `row` for the rows that it sees.'),
  rowsAt: name.optional().describe('The field that holds the rows. Default: the result is the list, or is one row.'),
  snapshotFields: fieldsByRole.optional().describe("By role, the dotted paths that it sees of an action's snapshot."),
  keepSecrets: z.boolean().optional().describe('Leaves in what looks like a key or a token. Default false.'),
});

export const policySchema = z
  .strictObject({
    $schema: z.string().optional().describe('Where editors find this schema. Belay ignores it.'),
    agents: z.record(name, agent).nullish().describe('By agent or function step. What is not listed is denied.'),
    roles: z
      .record(role, grant.nullable())
      .nullish()
      .describe('By role, what a run for an actor who holds it may use. Every actor holds "public".'),
    access: z
      .record(role, z.array(z.enum(PERMISSIONS)))
      .nullish()
      .describe('By role, what its holders may do over the API.'),
    data: z.record(name, dataView).nullish().describe('By tool or action, who sees which rows and fields.'),
    rules: z.array(rule).nullish().describe('Deny beats review, and review beats allow.'),
    totals: z
      .record(z.string().regex(/^[A-Za-z_]\w*$/, 'Use letters, digits and "_".'), total)
      .nullish()
      .describe('Running sums over writes, which rules read as totals.<name>. Each includes the write being judged.'),
    confidence: z.array(confidenceGate).nullish().describe('Sends what an agent is unsure of to a person.'),
    escalations: z
      .strictObject({
        by: role.optional().describe('The role that decides. Default "reviewer".'),
        within: deadline,
        ...followUp.shape,
        retryAfter: z
          .array(duration)
          .max(20)
          .optional()
          .describe("The waits before each retry after a model's outage. Default [1m, 5m, 15m, 1h]. [] for none."),
      })
      .nullish()
      .describe('Who gets the reviews that no rule asked for.'),
  })
  .meta({ title: 'Belay policy' });

export type PolicyFile = z.output<typeof policySchema>;

export function policyJsonSchema(): object {
  return z.toJSONSchema(policySchema, { io: 'input', target: 'draft-7' });
}
