export { type LocalBelay, type LocalOptions, startLocal } from './local.ts';
export type { PlayedRun, PlayOptions } from './play.ts';
export { quickGate } from './quick/index.ts';
export type {
  EarlierWrite,
  GivenRun,
  QuickGate,
  QuickOptions,
  QuickRoute,
  QuickRun,
  QuickVerdict,
  Seen,
  StatedOutput,
  Unchecked,
} from './quick/types.ts';
export { type Script, type ScriptedModel, type ScriptedReply, scriptedModel } from './scripted-model.ts';
