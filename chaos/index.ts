export type { Fault, FaultContext } from '../src/define/fault.ts';
export { type Drill, defineDrill, type World } from './drill/definition.ts';
export type { DrillReport } from './drill/report.ts';
export type { Scenario } from './drill/scenario.ts';
export { defineFault } from './faults/define-fault.ts';
export type { Finding, Remedy } from './findings/finding.ts';
export { type ChaosInterceptor, type ChaosOptions, chaosInterceptor } from './inject/chaos-interceptor.ts';
export type { RuleSource } from './rules/rule.ts';
