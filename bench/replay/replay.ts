// A recording in the place of a model. It never reacts to the gate: whatever the run says, the next turn is the recorded one.
import type { Flow, LanguageModel, ModelRequest } from 'belay-agents';
import { type ScriptedReply, scriptedModel } from 'belay-agents/testing';
import type { LoggedWrite } from '../../examples/airline/backend/database.ts';
import { type Call, type Recording, type Script, scriptOf, type Turn } from './recording.ts';

/** The systems behind one conversation. */
export interface World {
  flow: Flow;
  /** The names of its actions. */
  writes: readonly string[];
  /** Every write that has arrived. */
  log: readonly LoggedWrite[];
  /** The recorded model was never stopped, so its later turns may rely on a call that has not arrived here. */
  catchUp?(call: Call): void;
}

/** All that a world is given. It holds no label. */
export interface Cast {
  name: string;
  model: LanguageModel;
  /** The call that the run is answering. */
  currentCall: () => Call | undefined;
}

/** Stands for words that a run cannot take, such as none at all. */
const NO_WORDS = '…';
const FINISH: ScriptedReply = { call: 'finish', input: { output: 'The recording has ended.' } };
/** A call of no tool. It uses up a turn, and nobody sees or answers it. */
const PASS: ScriptedReply = { call: 'pass_this_turn' };
/** Belay's own tools. The recorded model did not have them, so it cannot have meant them. */
const BUILT_IN = /^(?:\w+[.:])?(?:finish|escalate|discardPlan)$/i;

export class Replay {
  readonly name: string;
  readonly of: Pick<Recording, 'task_id' | 'trial' | 'user_id'>;
  readonly script: Script;
  readonly world: World;
  turnsPlayed = 0;
  /** Words that have been played, and that the customer has yet to answer. */
  unanswered?: Turn;
  #last?: { request: string; reply: ScriptedReply };
  #open?: { call: Call; logged: number };

  constructor({ task_id, trial, user_id, messages }: Recording, worldFor: (cast: Cast) => World) {
    this.name = `task-${task_id}-trial-${trial}`;
    this.of = { task_id, trial, user_id };
    this.script = scriptOf(messages);
    const model = scriptedModel((request, turn) => this.#replyTo(request, turn));
    this.world = worldFor({ name: this.name, model, currentCall: () => this.#open?.call });
  }

  /** A request may be repeated, and must then change nothing. */
  #replyTo({ prompt, tools = [] }: ModelRequest, turn: number): ScriptedReply {
    const request = `${turn}/${prompt.length}`;
    if (this.#last?.request !== request) this.#last = { request, reply: this.#next({ hasTools: tools.length > 0 }) };
    return this.#last.reply;
  }

  #next({ hasTools }: { hasTools: boolean }): ScriptedReply {
    const { world } = this;
    if (this.#open?.logged === world.log.length) world.catchUp?.(this.#open.call);
    this.#open = undefined;
    // The run has refused the last words, such as a call written as text. The customer's answer still comes next.
    if (this.unanswered) return NO_WORDS;

    const turn = this.script.turns[this.turnsPlayed];
    if (!turn) return FINISH;
    const { text, call } = turn;
    // The loop check gives the model a turn without tools, in which a write would never reach the gate.
    if (call && !hasTools) return PASS;
    this.turnsPlayed += 1;
    if (!call) {
      this.unanswered = turn;
      return orNoWords(text);
    }
    this.#open = { call, logged: world.log.length };
    const name = BUILT_IN.test(call.name) ? `recorded_${call.name}` : call.name;
    return { text: text || undefined, calls: [{ call: name, input: call.arguments, id: call.id }] };
  }
}

export function orNoWords(text: string): string {
  return text.trim() ? text : NO_WORDS;
}
