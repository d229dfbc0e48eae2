import { DefinitionChecks } from '../define/checks.ts';
import { type Throttle, type ThrottleSpec, throttleSpec } from '../define/throttle.ts';
import type { Duration } from '../time/duration.ts';
import { isRecord } from '../values/json.ts';
import { checkedPrice, type Price } from './cost.ts';
import { isLanguageModel, type LanguageModel, modelName } from './model.ts';

/** An entry of the config's `models`. It applies to every agent whose model or fallback has this provider and id. */
export interface ModelOptions {
  /** The model, as the agents are given it. */
  model: LanguageModel;
  /** What the model costs, in US dollars per million tokens. With it, runs show their cost. */
  price?: Price;
  /** Limits requests across all workers. */
  throttle?: Throttle;
  /** A circuit breaker. While it is open, live runs go straight to their fallback, or wait if they have none. */
  breaker?: {
    /** How many failed requests in a row, across all runs, open it. Default: 5. */
    failures?: number;
    /** How long it stays open before one request is let through, up to 1 h. A reply closes it. Default: 30 s. */
    cooldown?: Duration;
  };
}

export interface BreakerSpec {
  failures: number;
  cooldownMs: number;
}

export interface ModelSpec {
  price?: Price;
  throttle?: ThrottleSpec;
  breaker?: BreakerSpec;
}

/** @internal By the model's name. `used`: the names of the models that agents have, unless any is chosen for each run. */
export function modelSpecs(listed: readonly ModelOptions[], used?: readonly string[]): Map<string, ModelSpec> {
  const ofConfig = new DefinitionChecks('Call', 'defineConfig');
  if (!Array.isArray(listed as unknown) || !listed.every((options) => isLanguageModel(options?.model))) {
    ofConfig.fail(
      'models must be a list of { model, price, throttle, breaker }, each with the model that agents are given.',
    );
  }
  const specs = new Map<string, ModelSpec>();
  for (const options of listed) {
    const name = modelName(options.model);
    const checks = new DefinitionChecks('Model', name, { anyName: true });
    checks.options(options, ['model', 'price', 'throttle', 'breaker']);
    if (specs.has(name)) checks.fail('it is listed twice in models.');
    // Such as openai.chat('gpt-4o') for openai('gpt-4o'): the price or the limit would hold for nobody.
    if (used && !used.includes(name))
      checks.fail(`no agent uses it. They use: ${[...new Set(used)].join(', ') || 'none'}.`);
    specs.set(name, {
      price: checkedPrice(checks, options.price),
      throttle: throttleSpec(checks, options.throttle),
      breaker: breakerSpec(checks, options),
    });
  }
  return specs;
}

function breakerSpec(checks: DefinitionChecks, { breaker }: ModelOptions): BreakerSpec | undefined {
  if (breaker === undefined) return undefined;
  if (!isRecord(breaker as unknown)) checks.fail("breaker must be {}, or such as { failures: 5, cooldown: '30s' }.");
  checks.options(breaker, ['failures', 'cooldown'], 'breaker.');
  return {
    failures: checks.count('breaker.failures', breaker.failures ?? 5),
    cooldownMs: checks.timeout('breaker.cooldown', breaker.cooldown ?? '30s'),
  };
}
