import { DefinitionChecks } from '../define/checks.ts';
import type { RunContext } from '../define/context.ts';
import { limits } from '../limits.ts';
import type { Duration } from '../time/duration.ts';
import type { EmbeddingModel } from './embedding.ts';

export interface MemoryOptions<Name extends string = string> {
  /**
   * Entries are stored under this name. A memory named `notes` has the tool `recallNotes` and the action
   * `rememberNotes`.
   */
  name: Name;
  /** Tells models what the memory holds. */
  description?: string;
  /**
   * Which runs of a tenant share entries: those with the same subject, those with the same actor, all of them, or those
   * for which your function returns the same text.
   */
  scope: 'subject' | 'actor' | 'tenant' | ((run: RunContext) => string);
  /**
   * Roles that may read every entry in the scope. Any other actor must hold all the roles that the entry was written
   * with.
   */
  sharedWith?: readonly string[];
  /**
   * An embedding model of the AI SDK, to search by meaning instead of by words. You cannot change it after the first
   * write.
   */
  embedding?: EmbeddingModel;
  /** How long after it is written an entry is deleted. Default: 90 days. */
  keepFor?: Duration;
  /** Leaves out matches that score less than this, from 0 to 1. Default: 0. */
  minScore?: number;
  /** The most entries that one search returns. Default: 5. */
  limit?: number;
  /** Set it if no outsider's words can reach the entries. Their text may then supply a write's target or numbers. */
  trusted?: boolean;
}

/** @internal */
export interface MemorySpec extends Pick<MemoryOptions, 'name' | 'scope' | 'embedding' | 'trusted'> {
  sharedWith: readonly string[];
  keepForMs: number;
  minScore: number;
  limit: number;
}

const OPTIONS = ['name', 'description', 'scope', 'sharedWith', 'embedding', 'keepFor', 'minScore', 'limit', 'trusted'];
/** Leaves room for "remember" in the 64 characters of a tool's name. */
const NAME_CHARS = 56;

/** @internal */
export function specOf(options: MemoryOptions): MemorySpec {
  const checks = new DefinitionChecks('Memory', options.name);
  const { name, description = '', scope, sharedWith = [], embedding, minScore = 0 } = options;
  checks.options(options, OPTIONS);
  if (name.length > NAME_CHARS) checks.fail(`name must have at most ${NAME_CHARS} characters.`);
  if (typeof description !== 'string') checks.fail('description must be text.');
  if (typeof scope !== 'function' && !['subject', 'actor', 'tenant'].includes(scope)) {
    checks.fail("scope must be 'subject', 'actor', 'tenant' or a function of the run.");
  }
  if (!Array.isArray(sharedWith) || sharedWith.some((role) => typeof role !== 'string')) {
    checks.fail('sharedWith must be a list of roles.');
  }
  if (embedding !== undefined && !isEmbeddingModel(embedding)) {
    checks.fail("embedding must be an AI SDK embedding model, such as openai.embedding('text-embedding-3-small').");
  }
  if (!(typeof minScore === 'number' && minScore >= 0 && minScore <= 1)) checks.fail('minScore must be from 0 to 1.');
  const limit = checks.count('limit', options.limit ?? 5);
  if (limit > limits.memoryResults) checks.fail(`limit must be ${limits.memoryResults} or less.`);
  const keepForMs = checks.duration('keepFor', options.keepFor ?? '90d');
  if (keepForMs === 0) checks.fail('keepFor must be longer than 0.');
  return {
    name,
    scope,
    embedding,
    sharedWith,
    keepForMs,
    minScore,
    limit,
    trusted: checks.flag('trusted', options.trusted),
  };
}

function isEmbeddingModel(model: EmbeddingModel | null): boolean {
  return typeof model?.doEmbed === 'function' && ['v2', 'v3', 'v4'].includes(model.specificationVersion);
}
